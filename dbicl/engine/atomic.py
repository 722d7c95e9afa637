"""Writes a local file or folder so that it appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

UNFINISHED = ".dbicl-unfinished-"
"""Begins the name of the hidden folder that a killed process leaves."""


@contextmanager
def written_aside(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A free path, whose file or folder takes the place of ``path`` if the block ends well.

    A link is followed, and what is replaced passes on its permissions, so a private result stays private.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=UNFINISHED, dir=target.parent, ignore_cleanup_errors=True
    ) as aside:
        new, old = Path(aside, "new"), Path(aside, "old")
        yield new
        if new.is_file():
            with new.open("ab") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, new)
        try:
            if new.is_dir() and target.is_dir():  # No system call replaces a folder that holds files.
                target.rename(old)
            new.replace(target)
        except BaseException:
            if old.exists() and not target.exists():
                old.rename(target)
            raise

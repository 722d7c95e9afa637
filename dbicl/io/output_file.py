"""A single output file, which appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from dbicl.engine.atomic import written_aside
from dbicl.engine.spill import scratch_folder
from dbicl.io.location import Location
from dbicl.model.errors import InputError


def check_file(path: str | os.PathLike[str], overwrite: bool) -> Location:
    """Raise what :func:`new_file` would, before the work is done."""
    location = Location.of(path)
    with location.explained("written"):
        system, inner = location.resolve()
        if system.isdir(inner):
            raise InputError(f"{location} is a folder. Name a file.")
        if system.exists(inner) and not system.isfile(inner):
            raise InputError(f"{location} is not a regular file. Name a file.")
        if system.exists(inner) and not overwrite:
            raise InputError(f"{location} exists. Pass --overwrite to replace it, or choose another name.")
    return location


@contextmanager
def new_file(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[IO[bytes]]:
    location = check_file(path, overwrite)
    with location.explained("written"), ExitStack() as stack:
        if location.is_local:
            new = stack.enter_context(written_aside(location.url))
        else:
            new = Path(stack.enter_context(TemporaryDirectory(dir=scratch_folder())), "new")
        with new.open("wb") as stream:
            yield stream
        check_file(path, overwrite)
        if not location.is_local:
            system, target = location.resolve()
            system.put_file(str(new), target)

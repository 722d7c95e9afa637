"""Keeps each finished stage's result on disk, so that a killed run can resume."""

import hashlib
import json
import os
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from dbicl.engine.atomic import UNFINISHED, written_aside
from dbicl.engine.encoding import decode, encode
from dbicl.model.errors import InputError

T = TypeVar("T")

MANIFEST = "dbicl-checkpoint.json"


class Checkpoint:
    """Stages are filed by name and by how often that name has come up, which no worker count changes."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(folder):
            raise InputError("checkpoint must be a folder on a file system, not a URL.")
        self.folder = Path(folder).expanduser()
        self._within: list[str] = []
        self._seen: Counter[tuple[str, ...]] = Counter()
        self._bound = False
        if self.folder.exists() and not (self.folder / MANIFEST).is_file() and not self._is_empty():
            raise InputError(
                f"{self.folder}: exists and is not a dbicl checkpoint. Name a new or empty folder."
            )

    def check(self, run: Mapping[str, Any]) -> bool:
        """True if the folder holds a run. It must then agree with ``run``, whose values are JSON values."""
        manifest = self.folder / MANIFEST
        if not manifest.exists():
            return False
        try:
            found = dict(json.loads(manifest.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{manifest}: is damaged. Name a new folder for the checkpoint.") from None
        for name, wanted in run.items():
            if found.get(name) != wanted:
                was, now = (reprlib.repr(value) for value in (found.get(name), wanted))
                other = (
                    "other data" if name == "data" else f"other options ({name} was {was}, and is now {now})"
                )
                raise InputError(
                    f"{self.folder}: this checkpoint is from {other}. Repeat that run, or name a new folder."
                )
        return True

    def bind(self, run: Mapping[str, Any]) -> bool:
        """Claim the folder for the run that ``run`` describes. True if it was already that run's."""
        resumed = self.check(run)
        if not resumed:
            # Private, since some stages keep values of the matrix.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._write(self.folder / MANIFEST, json.dumps(run, indent=1).encode())
        self._bound = True
        return resumed

    def stage(self, name: str, step: Callable[[], T]) -> T:
        if not self._bound:
            raise RuntimeError("A checkpoint must be bound to its run before the first stage.")
        place = (*self._within, re.sub(r"\W+", "_", name))
        self._seen[place] += 1
        label = f"{place[-1]}-{self._seen[place]}"
        path = self.folder / ".".join([*self._within, label, "stage"])
        if path.exists():
            return cast(T, _read_stage(path))
        self._within.append(label)
        try:
            result = step()
        finally:
            self._within.pop()
        content = encode(result)
        self._write(path, _checksum(content) + content)
        return result

    def _is_empty(self) -> bool:
        # A new volume has a lost+found, and a kill can leave an unfinished file.
        harmless = (UNFINISHED, "lost+found")
        return self.folder.is_dir() and all(path.name.startswith(harmless) for path in self.folder.iterdir())

    def _write(self, path: Path, content: bytes) -> None:
        with written_aside(path) as new:
            new.touch(0o600)
            new.write_bytes(content)


def _checksum(content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}\n".encode()


def _read_stage(path: Path) -> Any:
    with path.open("rb") as file:
        checksum, content = file.readline(), file.read()
    if checksum == _checksum(content):
        with suppress(ValueError, TypeError, AttributeError, ImportError):
            return decode(content)
    raise InputError(f"{path}: is damaged. Delete this file, and its stage will run again.")

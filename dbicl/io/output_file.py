"""A single output file, which appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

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
    location, aside = check_file(path, overwrite).with_draft()
    with location.explained("written"):
        (system, target), draft = location.resolve(), aside.resolve()[1]
        if location.is_local:
            os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            with open(draft, "xb") if location.is_local else system.open(draft, "wb") as stream:
                yield stream
            check_file(path, overwrite)
            if location.is_local:
                os.replace(draft, target)
            else:  # fsspec's mv would take run[1].tsv for a pattern.
                system.cp_file(draft, target)
                system.rm_file(draft)
        except BaseException:
            with suppress(OSError):
                system.rm_file(draft)
            raise

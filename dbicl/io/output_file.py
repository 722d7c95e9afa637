"""A single output file, which appears whole or not at all."""

import os
import uuid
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
    location = check_file(path, overwrite)
    with location.explained("written"):
        system, target = location.resolve()
        if location.is_local:
            target = os.path.realpath(target)
            os.makedirs(os.path.dirname(target), exist_ok=True)
        draft = f"{os.path.dirname(target)}/.{location.name[:100]}.{uuid.uuid4().hex[:8]}.partial"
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

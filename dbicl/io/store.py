"""What dbicl's Zarr stores share: a mark of kind and version, and a write that is all or nothing."""

import json
import os
import re
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import zarr

from dbicl import __version__
from dbicl.engine.atomic import UNFINISHED, written_aside
from dbicl.io.formats import file_ending, stem_of
from dbicl.io.location import Location
from dbicl.io.zarr_stores import n_absent_chunks, zarr_store
from dbicl.model.errors import InputError

MARK = "dbicl"
VERSIONS = {"matrix": 1, "result": 2}
_ROOT = "zarr.json"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def mark_of(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Empty where the store is not one of ours."""
    mark = attributes.get(MARK)
    return mark if isinstance(mark, dict) and {"kind", "version"} <= mark.keys() else {}


def stored_mark(location: Location) -> Mapping[str, Any]:
    """The mark of whatever lies there, which need not be a store."""
    try:
        with (location / _ROOT).open() as stream:
            return mark_of(json.load(stream)["attributes"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


def check_store(group: zarr.Group, kind: str, location: Location, is_edited: bool = False) -> None:
    """Zarr reads a lost chunk as its fill value. Ours are all written, so an absent one is damage."""
    mark = mark_of(group.attrs)
    if mark.get("kind") != kind:
        cure = "Give the output of dbicl run." if kind == "result" else "Give the data that was searched."
        found = f"a dbicl {mark['kind']}" if mark else "another program's Zarr store"
        raise InputError(f"{location} is {found}, not a dbicl {kind}. {cure}")
    _check_version(mark, location)
    if mark.get("complete") is not True:
        raise InputError(f"{location} is incomplete: its writing was interrupted. Write it again.")
    for name in () if is_edited or location.is_web else mark.get("arrays", ()):
        array = group.get(name)
        # A copy made by another tool leaves out the chunks that are all False.
        if not isinstance(array, zarr.Array) or (array.fill_value and n_absent_chunks(array)):
            raise InputError(f'{location} is incomplete: part of "{name}" is lost. Copy or write it again.')


def _check_version(mark: Mapping[str, Any], location: Location) -> None:
    newest = VERSIONS[mark["kind"]]
    if mark["version"] not in range(1, newest + 1):
        raise InputError(
            f"{location} has {mark['kind']} format version {mark['version']}, from dbicl "
            f"{mark.get('written_by', 'of an unknown release')}; dbicl {__version__} reads up to version "
            f"{newest}. Upgrade dbicl."
        )


def check_output(location: Location, kind: str, overwrite: bool) -> bool:
    """Refuse a place where a store may not be written. True where a store would be replaced."""
    if ending := file_ending(location):
        then = ", then use dbicl export for tables and other formats, or dbicl report for a page with figures"
        raise InputError(
            f"{location}: a {kind} is stored as a Zarr folder, not as a {ending} file. "
            f"Name it {stem_of(location)}.zarr{then if kind == 'result' else ''}."
        )
    with location.explained("written"):
        system, path = location.resolve()
        if not system.exists(path):
            if location.is_local:
                _check_parent(location)
            return False
        entries = set(location.listing()) - _LITTER if system.isdir(path) else {location.name + "/"}
        if not entries:
            return False
        mark = stored_mark(location)
    if mark.get("kind") != kind:
        raise InputError(f"{location} exists and is not a dbicl {kind}, so it is kept. Choose another name.")
    if not overwrite:
        raise InputError(f"{location} exists. Pass --overwrite to replace it, or choose another name.")
    _check_version(mark, location)
    if others := _foreign_files(location, mark):
        raise InputError(f'{location} holds "{min(others)}", which dbicl did not write. Move that out first.')
    return True


def _foreign_files(location: Location, mark: Mapping[str, Any]) -> list[str]:
    arrays = "|".join(map(re.escape, mark.get("arrays", ()))) if mark.get("complete") else r"\w+"
    ours = re.compile(rf"(({arrays})/)?zarr\.json|({arrays})/c(/\d+)+|.*\.partial")
    with location.explained("written"):
        system, path = location.resolve()
        names = [each.removeprefix(path).lstrip("/") for each in system.find(path)]
    return [name for name in names if not ours.fullmatch(name) and os.path.basename(name) not in _LITTER]


def _check_parent(location: Location) -> None:
    parent = os.path.dirname(location.url)
    while not os.path.exists(parent):
        parent = os.path.dirname(parent)
    if not os.path.isdir(parent) or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"{location} cannot be written: {parent} is not a folder that you may write to.")


@contextmanager
def new_store(location: Location, kind: str, overwrite: bool) -> Iterator[zarr.Group]:
    """A group to fill. It appears at ``location``, marked complete, only if the block ends well."""
    replaces = check_output(location, kind, overwrite)
    mark: Any = {"kind": kind, "version": VERSIONS[kind], "written_by": __version__, "complete": False}
    aside = written_aside(location.url) if location.is_local else _remote_draft(location, mark, replaces)
    with location.explained("written"), aside as path:
        draft = path if isinstance(path, Location) else Location.of(path)
        store = zarr_store(draft, read_only=False)
        group = zarr.create_group(store, zarr_format=3, attributes={MARK: mark})
        yield group
        group.attrs[MARK] = {**mark, "complete": True, "arrays": sorted(set(draft.listing()) - {_ROOT})}
        # Without it xarray warns; zarr warns that it is an extension.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            zarr.consolidate_metadata(store)
        if draft is not location:
            check_output(location, kind, overwrite)


@contextmanager
def _remote_draft(location: Location, unfinished: Mapping[str, Any], replaces: bool) -> Iterator[Location]:
    """An object store cannot rename. There the mark alone tells a finished store from an interrupted one."""
    aside = location.beside(UNFINISHED + uuid.uuid4().hex[:8]) if replaces else location
    (system, target), draft = location.resolve(), aside.resolve()[1]

    def copy(path: str) -> None:
        system.cp_file(path, target + path.removeprefix(draft))

    try:
        yield aside
    except BaseException:
        _for_each_file(system, draft, system.rm_file)
        raise
    if replaces:  # The old store is given up from here on, so a failure leaves the new one beside it.
        root = {"zarr_format": 3, "node_type": "group", "attributes": {MARK: unfinished}}
        system.pipe_file(f"{target}/{_ROOT}", json.dumps(root).encode())
        _for_each_file(system, target, system.rm_file, but=_ROOT)
        _for_each_file(system, draft, copy, but=_ROOT)
        copy(f"{draft}/{_ROOT}")
        _for_each_file(system, draft, system.rm_file)


def _for_each_file(system: Any, folder: str, action: Callable[[str], None], but: str = "") -> None:
    """One by one, because fsspec's ``rm``, ``copy`` and ``mv`` take run[1].zarr for a pattern."""
    system.invalidate_cache()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(action, [path for path in system.find(folder) if path != f"{folder}/{but}"]))

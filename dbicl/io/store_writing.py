"""Writes dbicl's Zarr stores, all or nothing, and laid out so that xarray opens them."""

import json
import os
import re
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from dbicl import __version__
from dbicl.engine.atomic import UNFINISHED, written_aside
from dbicl.io.formats import file_ending, stem_of
from dbicl.io.labels import NUMBER_KINDS, plain, unused
from dbicl.io.location import Location
from dbicl.io.rows import band_height, regrouped
from dbicl.io.store_reading import MARK, ROOT, VERSIONS, check_version, stored_mark, zarr_store
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE

CHUNK_CELLS = 2**20
VECTOR_CHUNK = 2**18
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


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
    check_version(mark, location)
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
        group.attrs[MARK] = {**mark, "complete": True, "arrays": sorted(set(draft.listing()) - {ROOT})}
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
        system.pipe_file(f"{target}/{ROOT}", json.dumps(root).encode())
        _for_each_file(system, target, system.rm_file, but=ROOT)
        _for_each_file(system, draft, copy, but=ROOT)
        copy(f"{draft}/{ROOT}")
        _for_each_file(system, draft, system.rm_file)


def _for_each_file(system: Any, folder: str, action: Callable[[str], None], but: str = "") -> None:
    """One by one, because fsspec's ``rm``, ``copy`` and ``mv`` take run[1].zarr for a pattern."""
    system.invalidate_cache()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(action, [path for path in system.find(folder) if path != f"{folder}/{but}"]))


def write_array(group: zarr.Group, name: str, dims: tuple[str, ...], values: Any, **settings: Any) -> Any:
    """In chunks of whole rows. Text becomes Python strings only a chunk at a time."""
    kind, width = values.dtype.kind, [max(1, size) for size in values.shape[1:]]
    # Tools that copy a store skip the chunks that hold only the fill value, so it is one that data is not.
    fill: Any = {"f": np.inf, "b": False}.get(kind, "\N{REPLACEMENT CHARACTER}")
    height = band_height(width[0], CHUNK_CELLS) if width else VECTOR_CHUNK
    compressor = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle") if width else ZstdCodec()
    array = group.create_array(
        name,
        shape=values.shape,
        dtype=values.dtype.name if kind in NUMBER_KINDS else str,
        chunks=(max(1, min(len(values), height)), *width),
        dimension_names=dims,
        fill_value=np.iinfo(values.dtype.name).max if kind in "iu" else fill,
        compressors=[compressor, Crc32cCodec()],
        config={"write_empty_chunks": True},
        **settings,
    )
    for start in range(0, len(values) if values.size else 0, height):
        array[start : start + height] = plain(values[start : start + height])
    return array


def write_blocks(group: zarr.Group, name: str, dims: tuple[str, ...], blocks: Iterable[Array]) -> None:
    """An array that comes in blocks of rows. Each is compressed and written while the next is read."""
    groups = regrouped(blocks, CHUNK_CELLS if len(dims) > 1 else VECTOR_CHUNK)
    array, writing = write_array(group, name, dims, next(groups)), None
    with ThreadPoolExecutor(1) as writer:
        for values in groups:
            if writing:
                writing.result()
            writing = writer.submit(array.append, values)
    if writing:
        writing.result()


def write_axes(group: zarr.Group, axes: Iterable[pd.DataFrame], reserved: Collection[str]) -> None:
    """Each annotation gets an array name that is safe, and unique, on any file system."""
    names: list[str] = []
    for dim, frame in zip((FEATURE, SAMPLE), axes, strict=True):
        if dim not in group:
            write_array(group, dim, (dim,), frame.index)
        for annotation, values in frame.items():
            name = re.sub(r"[^a-z0-9]+", "_", annotation.lower()).strip("_")[:60] or "annotation"
            names.append(unused(name, {FEATURE, SAMPLE, *reserved, *names}))
            write_array(group, names[-1], (dim,), values.values, attributes={"long_name": annotation})
    group.attrs["coordinates"] = " ".join(names)

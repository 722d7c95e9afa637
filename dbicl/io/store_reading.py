"""Opens a Zarr store, guarded against what Zarr would read without complaint, and checks dbicl's own."""

import base64
import json
import posixpath
import zipfile
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pandas as pd
import zarr

from dbicl import __version__
from dbicl.io.formats import ZARR_ROOTS
from dbicl.io.labels import axis
from dbicl.io.location import Location
from dbicl.io.reading import notice
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE

MARK = "dbicl"
"""The attribute that tells a store's kind and version, and whether it was written to its end."""
VERSIONS = {"matrix": 1, "result": 2}
VALUES = "matrix"
ROOT = "zarr.json"
_BLOSC_VERSION, _BLOSC_HEADER_BYTES = 2, 16


def zarr_store(location: Location, *, read_only: bool = True) -> Any:
    url, options = location.url, dict(location.storage_options)
    if location.is_local and url.lower().endswith(".zip"):
        with zipfile.ZipFile(url) as archive:  # It holds the store's files, or the folder with them.
            roots = [name for name in archive.namelist() if posixpath.basename(name) in ZARR_ROOTS]
        url = f"zip://{min(map(posixpath.dirname, roots), key=len, default='')}::{url}"
    elif location.is_web:
        # zarr appends its keys to the URL and quotes it in warnings, so the credentials travel apart.
        parts = urlsplit(url)
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        if parts.query:
            options["params"] = parse_qsl(parts.query, keep_blank_values=True)
        if parts.username:
            login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
            options["headers"] = {**options.get("headers", {}), "Authorization": f"Basic {login}"}
    if "://" in url:
        store: Any = zarr.storage.FsspecStore.from_url(url, options, read_only)
    else:
        store = zarr.storage.LocalStore(url, read_only=read_only)
    return _WholeChunks(store) if read_only else store


class _WholeChunks(zarr.storage.WrapperStore[Any]):
    """Blosc trusts the length in a chunk's header, and reads past the end of one that was cut short."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        chunk = await super().get(key, prototype, byte_range)
        if chunk is None or byte_range is not None:
            return chunk
        header = chunk[:_BLOSC_HEADER_BYTES].to_bytes()
        is_cut = len(header) < _BLOSC_HEADER_BYTES or (
            header[0] == _BLOSC_VERSION and int.from_bytes(header[12:], "little") > len(chunk)
        )
        if is_cut and not posixpath.basename(key).startswith(".") and await self._is_blosc(key, prototype):
            raise ValueError(f'the chunk "{key}" is cut short. Copy or write the store again')
        return chunk

    async def _is_blosc(self, key: str, prototype: Any) -> bool:
        while key:
            key = posixpath.dirname(key)
            for name in "zarr.json", ".zarray":
                if metadata := await super().get(posixpath.join(key, name), prototype):
                    return b'"blosc"' in metadata.to_bytes() and b'"sharding_' not in metadata.to_bytes()
        return False


def _n_absent_chunks(array: Any) -> int:
    return max(0, int(array.nchunks - array.nchunks_initialized)) if array.size else 0


def notice_absent_chunks(node: Any, location: Location) -> None:
    """A writer may leave out a chunk that holds only the fill value, so a lost one cannot be told from it."""
    for array in [node] if isinstance(node, zarr.Array) else node.array_values():
        if not location.is_web and (absent := _n_absent_chunks(array)):
            notice(
                f'{location}: {absent:,} of the {array.nchunks:,} chunks of "{array.name}" are absent, and '
                f"read as {array.fill_value}. Unless they held nothing else, copy the store again."
            )


def mark_of(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Empty where the store is not one of ours."""
    mark = attributes.get(MARK)
    return mark if isinstance(mark, dict) and {"kind", "version"} <= mark.keys() else {}


def stored_mark(location: Location) -> Mapping[str, Any]:
    """The mark of whatever lies there, which need not be a store."""
    try:
        with (location / ROOT).open() as stream:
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
    check_version(mark, location)
    if mark.get("complete") is not True:
        raise InputError(f"{location} is incomplete: its writing was interrupted. Write it again.")
    for name in () if is_edited or location.is_web else mark.get("arrays", ()):
        array = group.get(name)
        # A copy made by another tool leaves out the chunks that are all False.
        if not isinstance(array, zarr.Array) or (array.fill_value and _n_absent_chunks(array)):
            raise InputError(f'{location} is incomplete: part of "{name}" is lost. Copy or write it again.')


def check_version(mark: Mapping[str, Any], location: Location) -> None:
    newest = VERSIONS[mark["kind"]]
    if mark["version"] not in range(1, newest + 1):
        raise InputError(
            f"{location} has {mark['kind']} format version {mark['version']}, from dbicl "
            f"{mark.get('written_by', 'of an unknown release')}; dbicl {__version__} reads up to version "
            f"{newest}. Upgrade dbicl."
        )


def read_axes(group: zarr.Group, arrays: Mapping[str, Any]) -> list[pd.DataFrame]:
    # When xarray copies a store, it lists each annotation on the arrays that lie along it.
    listed = " ".join(str(each.attrs.get("coordinates", "")) for each in (group, *arrays.values())).split()
    named = [(arrays[name].attrs.get("long_name", name), arrays[name]) for name in dict.fromkeys(listed)]
    return [
        axis(
            arrays[dim][:],
            [(name, each[:]) for name, each in named if each.metadata.dimension_names == (dim,)],
        )
        for dim in (FEATURE, SAMPLE)
    ]

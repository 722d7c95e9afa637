"""The Zarr store at a location, guarded against what Zarr would read without complaint."""

import base64
import posixpath
import zipfile
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import zarr

from dbicl.io.formats import ZARR_ROOTS
from dbicl.io.location import Location
from dbicl.io.reading import notice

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


def n_absent_chunks(array: Any) -> int:
    return max(0, int(array.nchunks - array.nchunks_initialized)) if array.size else 0


def notice_absent_chunks(node: Any, location: Location) -> None:
    """A writer may leave out a chunk that holds only the fill value, so a lost one cannot be told from it."""
    for array in [node] if isinstance(node, zarr.Array) else node.array_values():
        if not location.is_web and (absent := n_absent_chunks(array)):
            notice(
                f'{location}: {absent:,} of the {array.nchunks:,} chunks of "{array.name}" are absent, and '
                f"read as {array.fill_value}. Unless they held nothing else, copy the store again."
            )

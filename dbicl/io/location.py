"""Where a file or a store lies, and how to speak of it without giving credentials away."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import fsspec

from dbicl.model.errors import InputError

_URL = re.compile(r"(?<=\w)://\S+")
_PRIVATE_NAMES = re.compile(r"storage_options|password|secret|credential|token", re.IGNORECASE)


def redact(text: str) -> str:
    """Drop the user, password, query and fragment of every URL in the text."""
    return _URL.sub(lambda url: "::".join(map(_redact_link, re.split(r"::(?=\w+://)", url[0]))), text)


def _redact_link(link: str) -> str:
    scheme, mark, rest = link.partition("://")
    authority = re.split(r"[/?#]", rest)[0]
    # A password may hold "/", "?" and "@", while a path or a query may hold "@" as well.
    if ":" not in authority:
        end = authority.rfind("@")
    elif re.fullmatch(r"(.*@)?(\[.*\]|[^:@]*)(:\d+)?", authority):
        end = re.split(r"[?#]", rest)[0].rfind("@")
    else:
        end = rest.rfind("@")
    return scheme + mark + re.split(r"[?#]", rest[end + 1 :])[0]


def is_private(name: str) -> bool:
    """Whether a setting of this name may hold a credential."""
    return bool(_PRIVATE_NAMES.search(name))


@dataclass(frozen=True, repr=False)
class Location:
    """A local path or an fsspec URL. It pickles, so a worker can open it again, and prints redacted."""

    url: str
    shown: str
    storage_options: Mapping[str, Any]

    @classmethod
    def of(cls, path: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None) -> Self:
        given = os.fspath(path)
        if not given:
            raise InputError("The path is empty. Name a file or a folder.")
        local = given.removeprefix("file://")
        if "://" in local:
            return cls(given, redact(given.replace(" ", "%20")), dict(storage_options or {}))
        # Absolute, because a worker's working folder is not the client's.
        return cls(os.path.abspath(os.path.expanduser(local)), given, {})

    def __repr__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Location":
        return self._changed(f"{self._bare}/{name}", f"{self.shown.rstrip('/')}/{name}")

    def beside(self, name: str) -> "Location":
        shown = os.path.join(os.path.dirname(self.shown.rstrip("/")), name)
        return self._changed(f"{os.path.dirname(self._bare)}/{name}", shown)

    @property
    def _bare(self) -> str:
        return (self.url if self.is_local else self.url.partition("?")[0]).rstrip("/")

    def _changed(self, bare: str, shown: str) -> "Location":
        query = "" if self.is_local else "".join(self.url.partition("?")[1:])
        return Location(bare + query, shown, self.storage_options)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def is_web(self) -> bool:
        """A web server gives files, but cannot be trusted to list a folder."""
        return self.url.startswith(("http://", "https://"))

    @property
    def source(self) -> str:
        """What a result records."""
        return self.url if self.is_local else self.shown

    @property
    def name(self) -> str:
        return os.path.basename(self.source.split("::")[0].rstrip("/"))

    def resolve(self) -> tuple[Any, str]:
        """The file system, and the path within it."""
        if self.is_local:
            return fsspec.filesystem("file"), self.url
        system, path = fsspec.url_to_fs(self.url, **self.storage_options)
        system.invalidate_cache()  # zarr writes through a file system of its own, unseen by this one.
        return system, path

    def exists(self) -> bool:
        system, path = self.resolve()
        return bool(system.exists(path))

    def listing(self) -> list[str]:
        system, path = self.resolve()
        return sorted(os.path.basename(each.rstrip("/")) for each in system.ls(path, detail=False))

    def open(self) -> Any:
        """The stored bytes, as a file that can seek."""
        if self.is_local:
            return open(self.url, "rb")
        system, path = self.resolve()
        return system.open(path, "rb")

    @contextmanager
    def explained(self, action: str = "read") -> Iterator[None]:
        """Turn whatever a library raises on this file into one line, free of credentials."""
        try:
            yield
        except (InputError, MemoryError, BrokenPipeError):
            raise
        except Exception as error:
            problem = InputError(f"{self}: {self._cause(error, action)}")
            # A remote error's own text and its causes may quote a signed URL.
            raise problem from (error if self.is_local else None)

    def _cause(self, error: Exception, action: str) -> str:
        if isinstance(error, ModuleNotFoundError) and self.is_local:
            return f'this format needs {error.name}. Install it with: pip install "dbicl[formats]"'
        if isinstance(error, ImportError) and re.search(r"(^|::)s3a?://", self.url):
            return 'S3 needs s3fs. Install it with: pip install "dbicl[s3]"'
        if isinstance(error, FileNotFoundError) and action == "read":
            return "no such file or folder." if self.is_local else "not found, or not open to you."
        if isinstance(error, UnicodeError):
            return (
                f"this is not {getattr(error, 'encoding', 'such')} text. Save it as UTF-8, or name its "
                "encoding, such as --encoding cp1252 or --encoding utf-16."
            )
        if "checksum do not match" in str(error):
            return "a chunk is damaged: it fails its checksum. Copy or write the store again."
        text = getattr(error, "strerror", None) or str(error) or type(error).__name__
        text = redact(" ".join(str(text).replace(self.url, self.shown).split()))
        for secret in sorted(self._secrets(), key=len, reverse=True):
            text = text.replace(secret, "***")
        return f"cannot be {action}: {text[:300].rstrip('.')}."

    def _secrets(self) -> set[str]:
        pending: list[Any] = [self.storage_options]
        if not self.is_local:
            pending += set(re.split(r"[:/@?&=#]", self.url)) - set(re.split(r"[:/@]", self.shown))
        found = set()
        while pending:
            item = pending.pop()
            if isinstance(item, Mapping):
                pending += item.values()
            elif isinstance(item, list | tuple):
                pending += item
            elif isinstance(item, str) and len(item) > 3:
                found.add(item)
        return found

"""A stage's result as bytes: one line of JSON, then its arrays. Reading it back runs no code."""

import io
import json
import pkgutil
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def encode(value: Any) -> bytes:
    """Takes arrays, plain values, collections of them, and dbicl's own dataclasses and named tuples."""
    arrays = io.BytesIO()
    return json.dumps(_outline(value, arrays)).encode() + b"\n" + arrays.getvalue()


def decode(content: bytes) -> Any:
    stream = io.BytesIO(content)
    return _rebuilt(json.loads(stream.readline()), stream)


def _outline(value: Any, arrays: io.BytesIO) -> Any:
    """A plain value stands for itself. Anything else is a list of its kind and its parts."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic):
        np.lib.format.write_array(arrays, np.asarray(value), allow_pickle=False)
        return ["array" if isinstance(value, np.ndarray) else "scalar"]
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is dict:
        name, parts = "dict", value.items()
    elif kind in _COLLECTIONS.values():
        name, parts = kind.__name__, value
    elif _is_own_record(kind):
        name = f"{kind.__module__}:{kind.__qualname__}"
        parts = value if isinstance(value, tuple) else [getattr(value, each.name) for each in fields(kind)]
    else:
        raise TypeError(f"A stage's result cannot hold a {kind.__qualname__}.")
    return [name, *(_outline(part, arrays) for part in parts)]


def _rebuilt(outline: Any, arrays: io.BytesIO) -> Any:
    if not isinstance(outline, list):
        return outline
    name, parts = outline[0], [_rebuilt(part, arrays) for part in outline[1:]]
    if name in ("array", "scalar"):
        array = np.lib.format.read_array(arrays, allow_pickle=False)
        return array if name == "array" else array[()]
    if name == "dict":
        return dict(parts)
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](parts)
    kind: Any = pkgutil.resolve_name(name) if name.startswith("dbicl.") else None
    if not _is_own_record(kind):
        raise ValueError(f"{name} is not one of dbicl's records.")
    if issubclass(kind, tuple):
        return kind(*parts)
    record = object.__new__(kind)
    for field, part in zip(fields(kind), parts, strict=True):
        object.__setattr__(record, field.name, part)
    return record


def _is_own_record(kind: Any) -> bool:
    is_own = isinstance(kind, type) and kind.__module__.startswith("dbicl.")
    return is_own and (is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields")))

"""The result store. docs/results.md specifies it, and every version ever written must stay readable."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import zarr

from dbicl.io.labels import axis_of, coordinates
from dbicl.io.location import Location, is_private, redact
from dbicl.io.store_reading import MARK, ROOT, check_store, mark_of, read_axes, stored_mark, zarr_store
from dbicl.io.store_writing import check_output, new_store, write_array, write_axes
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.result.biclusters import Biclusters

# Each array's name in the store, then its field of Biclusters, its dimensions and its type.
_SINCE_1 = {
    "bicluster": ("ids", ("bicluster",), np.int64),
    "score": ("score", ("bicluster",), np.float64),
    "log10_p": ("log10_p", ("bicluster",), np.float64),
    "tolerance": ("tolerance", ("bicluster",), np.float64),
    "row_indptr": ("row_indptr", ("boundary",), np.int64),
    "row_indices": ("row_indices", ("row_member",), np.int64),
    "row_signs": ("row_signs", ("row_member",), np.int8),
    "col_indptr": ("col_indptr", ("boundary",), np.int64),
    "col_indices": ("col_indices", ("col_member",), np.int64),
    "col_levels": ("col_levels", ("col_member",), np.int32),
    "col_signs": ("col_signs", ("col_member",), np.int8),
}
_ARRAYS: dict[str, tuple[str, tuple[str, ...], Any]] = {
    **_SINCE_1,
    "row_weights": ("row_weights", ("row_member",), np.float32),
    "kind": ("kinds", ("bicluster",), object),
    "activity": ("sample_activity", ("bicluster", SAMPLE), np.float32),
    "eligible": ("eligible", (FEATURE,), np.int8),
}
_OPTIONAL = {"activity", "eligible"}


def check_result_path(
    path: str | os.PathLike[str], *, overwrite: bool = False, storage_options: Mapping[str, Any] | None = None
) -> None:
    """Raise what :func:`save_result` would, so that a long search need not run first."""
    check_output(Location.of(path, storage_options), "result", overwrite)


def save_result(
    result: Biclusters,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> None:
    """Write the store aside and complete it in one step. Only a dbicl result is ever replaced."""
    with new_store(Location.of(path, storage_options), "result", overwrite) as group:
        for name, (field, dims, dtype) in _ARRAYS.items():
            if (values := getattr(result, field)) is not None:
                write_array(group, name, dims, np.asarray(values, dtype))
        reserved = {*_ARRAYS, *(dims[0] for _, dims, _ in _ARRAYS.values())}
        write_axes(group, (axis_of(result.axes, dim) for dim in (FEATURE, SAMPLE)), reserved)
        group.attrs.update(_record(as_json(result.attrs)))


def is_result(path: str | os.PathLike[str]) -> bool:
    """Whether this is a result store, be it whole or not."""
    location = Location.of(path)
    with location.explained():
        return stored_mark(location).get("kind") == "result"


def open_result(
    path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Biclusters:
    """Read a result that ``dbicl run`` or :meth:`Biclusters.save` wrote, from a path or an fsspec URL."""
    location = Location.of(path, storage_options)
    with location.explained():
        if not (location / ROOT).exists():
            cause = "is not a dbicl result" if location.exists() else "does not exist"
            raise InputError(f"{location} {cause}. Give the output of dbicl run.")
        group = zarr.open_group(zarr_store(location), mode="r", zarr_format=3)
        check_store(group, "result", location)
        arrays = dict(group.arrays())
        # In format 1, an annotation may have the name of an array that came later.
        known = (_SINCE_1 if mark_of(group.attrs)["version"] == 1 else _ARRAYS).keys()
        if lost := {*known - _OPTIONAL, FEATURE, SAMPLE} - arrays.keys():
            raise InputError(f'{location} is incomplete: "{min(lost)}" is lost. Copy or write it again.')
        axes = coordinates(*read_axes(group, arrays)).to_dataset()
        fields = {
            _ARRAYS[name][0]: np.asarray(arrays[name][:], _ARRAYS[name][2]) for name in known & arrays.keys()
        }
    if "eligible" in fields:
        fields["eligible"] = fields["eligible"] != 0
    result = Biclusters(**fields, axes=axes, attrs=_record(group.attrs))
    if not _is_consistent(result):
        raise InputError(f"{location} is damaged: its arrays disagree. Copy or write it again.")
    return result


def _record(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in (MARK, "coordinates")}


def _is_consistent(result: Biclusters) -> bool:
    n_features, n_samples = result.matrix_shape
    sizes = {FEATURE: n_features, SAMPLE: n_samples, "bicluster": len(result), "boundary": len(result) + 1}
    sizes |= {"row_member": len(result.row_indices), "col_member": len(result.col_indices)}
    for field, dims, _ in _ARRAYS.values():
        if (values := getattr(result, field)) is not None and values.shape != tuple(map(sizes.get, dims)):
            return False
    return all(
        indptr[0] == 0
        and indptr[-1] == len(indices)
        and (np.diff(indptr) >= 0).all()
        and ((indices >= 0) & (indices < size) & (abs(signs) == 1)).all()
        for indptr, indices, signs, size in (
            (result.row_indptr, result.row_indices, result.row_signs, n_features),
            (result.col_indptr, result.col_indices, result.col_signs, n_samples),
        )
    )


def as_json(value: Any) -> Any:
    """Strict JSON with no credentials: a number that is not finite becomes null."""
    if is_dataclass(value) and not isinstance(value, type | Location):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {redact(str(name)): as_json(each) for name, each in value.items() if not is_private(str(name))}
    if isinstance(value, list | tuple | range):
        return [as_json(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else redact(str(value))

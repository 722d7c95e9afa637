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
from dbicl.io.store import (
    MARK,
    check_chunks,
    check_mark,
    check_output,
    mark_of,
    new_store,
    stored_mark,
)
from dbicl.io.store_arrays import (
    VECTOR_CHUNK,
    AnnotationNames,
    create,
    read_axis,
    read_vector,
    write_axis,
    write_vector,
)
from dbicl.io.zarr_stores import zarr_store
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.result.biclusters import Biclusters

# Each array's name in the store, then its field of Biclusters, its dimension and its type.
_ARRAYS = {
    "bicluster": ("ids", "bicluster", np.int64),
    "score": ("score", "bicluster", np.float64),
    "log10_p": ("log10_p", "bicluster", np.float64),
    "tolerance": ("tolerance", "bicluster", np.float64),
    "row_indptr": ("row_indptr", "boundary", np.int64),
    "row_indices": ("row_indices", "row_member", np.int64),
    "row_signs": ("row_signs", "row_member", np.int8),
    "col_indptr": ("col_indptr", "boundary", np.int64),
    "col_indices": ("col_indices", "col_member", np.int64),
    "col_levels": ("col_levels", "col_member", np.int32),
    "col_signs": ("col_signs", "col_member", np.int8),
}
_SINCE_2 = {
    "row_weights": ("row_weights", "row_member", np.float32),
    "kind": ("kinds", "bicluster", object),
}
_ACTIVITY, _ELIGIBLE = "activity", "eligible"
_RESERVED_ATTRIBUTES = (MARK, "coordinates")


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
        for name, (field, dim, dtype) in (_ARRAYS | _SINCE_2).items():
            write_vector(group, name, dim, np.asarray(getattr(result, field), dtype))
        if (activity := result.sample_activity) is not None:
            width = max(1, activity.shape[1])
            chunks = max(1, min(len(activity), VECTOR_CHUNK // width)), width
            create(group, _ACTIVITY, ("bicluster", SAMPLE), activity.shape, np.float32, chunks)[:] = activity
        if result.eligible is not None:
            write_vector(group, _ELIGIBLE, FEATURE, result.eligible.astype(np.int8))
        names = AnnotationNames(
            {*_ARRAYS, *_SINCE_2, _ACTIVITY, _ELIGIBLE, *(dim for _, dim, _ in _ARRAYS.values())}
        )
        for dim in FEATURE, SAMPLE:
            write_axis(group, dim, axis_of(result.axes, dim), names)
        group.attrs.update({**_record(as_json(result.attrs)), "coordinates": " ".join(names.given)})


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
        if not (location / "zarr.json").exists():
            cause = "is not a dbicl result" if location.exists() else "does not exist"
            raise InputError(f"{location} {cause}. Give the output of dbicl run.")
        group = zarr.open_group(zarr_store(location), mode="r", zarr_format=3)
        attributes: dict[str, Any] = group.attrs.asdict()
        check_mark(mark_of(attributes), "result", location)
        check_chunks(group, location)
        arrays = dict(group.arrays())
        # When xarray copies a store, it lists the samples' annotations on the array that lies along them.
        listed = [
            attributes.get("coordinates", ""),
            *(each.attrs.get("coordinates", "") for each in arrays.values()),
        ]
        annotations = list(dict.fromkeys(" ".join(map(str, listed)).split()))
        # In format 1, an annotation may have the name of an array that came later.
        is_first = mark_of(attributes)["version"] == 1
        wanted = _ARRAYS if is_first else _ARRAYS | _SINCE_2
        if lost := {*wanted, FEATURE, SAMPLE, *annotations} - arrays.keys():
            raise InputError(f'{location} is incomplete: "{min(lost)}" is lost. Copy or write it again.')
        axes = coordinates(*(read_axis(arrays, dim, annotations) for dim in (FEATURE, SAMPLE)))
        fields = {
            field: read_vector(arrays[name]).astype(dtype) for name, (field, _, dtype) in wanted.items()
        }
        if not is_first and _ACTIVITY in arrays:
            fields["sample_activity"] = read_vector(arrays[_ACTIVITY]).astype(np.float32)
        if not is_first and _ELIGIBLE in arrays:
            fields["eligible"] = read_vector(arrays[_ELIGIBLE]).astype(bool)
    result = Biclusters(**fields, axes=axes.to_dataset(), attrs=_record(attributes))
    if not _is_consistent(result):
        raise InputError(
            f"{location} is damaged: its arrays disagree with each other. Copy or write it again."
        )
    return result


def _record(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in _RESERVED_ATTRIBUTES}


def _is_consistent(result: Biclusters) -> bool:
    n_features, n_samples = result.matrix_shape
    for indptr, indices, beside, size in (
        (result.row_indptr, result.row_indices, result.row_signs, n_features),
        (result.col_indptr, result.col_indices, result.col_levels, n_samples),
    ):
        if len(indptr) != len(result) + 1 or indptr[0] or not indptr[-1] == len(indices) == len(beside):
            return False
        if (np.diff(indptr) < 0).any() or ((indices < 0) | (indices >= size)).any():
            return False
    if result.sample_activity is not None and result.sample_activity.shape != (len(result), n_samples):
        return False
    if result.eligible is not None and len(result.eligible) != n_features:
        return False
    same_length = len(result.row_weights) == len(result.row_indices) and all(
        len(each) == len(result) for each in (result.score, result.log10_p, result.tolerance, result.kinds)
    )
    signs = np.concatenate([result.row_signs, result.col_signs])
    return same_length and len(result.col_signs) == len(result.col_indices) and bool((abs(signs) == 1).all())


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

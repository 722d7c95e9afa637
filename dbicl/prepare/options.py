"""What the user may say about preparing the matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import MOST_LEVELS, annotations
from dbicl.model.matrix import SAMPLE
from dbicl.model.options import check_choice

COLUMN_EFFECTS = ("auto", "keep", "subtract", "divide")


@dataclass(frozen=True)
class Preparation:
    column_effects: str = "auto"
    min_count: float | None = None
    batch: Any = None
    groups: Any = None
    protect: Any = None

    def __post_init__(self) -> None:
        check_choice("column_effects", self.column_effects, COLUMN_EFFECTS)
        if self.min_count is not None and not (isinstance(self.min_count, Real) and self.min_count >= 0):
            raise InputError(f"min_count must be a number of at least 0, not {self.min_count!r}.")
        if self.protect is not None and self.batch is None:
            raise InputError("protect names what batch must not remove, so it needs batch as well.")


def sample_classes(name: str, annotation: Any, axes: xr.Dataset) -> Array | None:
    """Number each sample's class from 0, in order of first appearance."""
    return None if annotation is None else np.asarray(pd.factorize(_labels(name, annotation, axes))[0])


def design_of(protect: Any, axes: xr.Dataset) -> Array | None:
    """Samples × independent centred terms, from an annotation, several names, or a matrix of terms."""
    if protect is None:
        return None
    known = annotations(axes, SAMPLE)
    if isinstance(protect, pd.DataFrame):
        several = [column for _, column in protect.items()]
    elif np.ndim(protect) == 2:
        several = list(np.transpose(protect))
    elif isinstance(protect, list | tuple) and (
        len(protect) != axes.sizes[SAMPLE] or all(each in known for each in protect)
    ):
        several = list(protect) if all(isinstance(each, str) for each in protect) else [protect]
    else:
        several = [protect]
    terms = [terms_of(_labels("protect", each, axes)) for each in several]
    directions, sizes, _ = np.linalg.svd(np.hstack([np.zeros((axes.sizes[SAMPLE], 1)), *terms]), False)
    if sizes[0] < 1e-6:
        raise InputError("protect has the same value in every sample, which leaves nothing to protect.")
    return np.asarray(directions[:, sizes > 1e-6])


def terms_of(labels: Array) -> Array:
    """Centred columns of unit length: one for a quantity, such as age, or else one for each class."""
    classes, values = pd.factorize(labels)
    is_quantity = all(isinstance(each, Real) for each in values) and (
        len(values) > MOST_LEVELS or any(each % 1 for each in values)
    )
    terms = labels.astype(float)[:, None] if is_quantity else np.equal.outer(classes, np.arange(len(values)))
    centred = terms - terms.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9))


def _labels(name: str, annotation: Any, axes: xr.Dataset) -> Array:
    """``annotation`` names a sample annotation, maps sample labels to values, or lists them in order."""
    samples = axes[SAMPLE].values
    if isinstance(annotation, str):
        known = annotations(axes, SAMPLE)
        if annotation not in known:
            listed = (
                f"The samples have: {', '.join(known)}." if known else "Join a sample sheet with --samples."
            )
            raise InputError(f'{name} is "{annotation}", which is not a sample annotation. {listed}')
        annotation = axes[annotation].values
    elif isinstance(annotation, Mapping | pd.Series):
        by_label = pd.Series(annotation)
        if not isinstance(by_label.index, pd.RangeIndex):
            by_label = by_label.rename(index=str)
            annotation = by_label[~by_label.index.duplicated()].reindex(samples.astype(str))
    labels = np.asarray(annotation, object)
    if labels.shape != samples.shape:
        raise InputError(f"{name} has {labels.size} entries, but the matrix has {len(samples)} samples.")
    unlabelled = pd.isna(labels)
    unlabelled[~unlabelled] = labels[~unlabelled] == ""
    if unlabelled.any():
        raise InputError(
            f'{name} has no value for {unlabelled.sum()} samples, such as "{samples[unlabelled][0]}". '
            "Give them one, or leave those samples out."
        )
    return labels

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
from dbicl.model.matrix import SAMPLE
from dbicl.model.options import check_choice

COLUMN_EFFECTS = ("auto", "keep", "subtract", "divide")


@dataclass(frozen=True)
class Preparation:
    column_effects: str = "auto"
    min_count: float | None = None
    batch: Any = None
    groups: Any = None

    def __post_init__(self) -> None:
        check_choice("column_effects", self.column_effects, COLUMN_EFFECTS)
        if self.min_count is not None and not (isinstance(self.min_count, Real) and self.min_count >= 0):
            raise InputError(f"min_count must be a number of at least 0, not {self.min_count!r}.")


def sample_classes(name: str, annotation: Any, axes: xr.Dataset) -> Array | None:
    """Number each sample's class from 0, in order of first appearance.

    ``annotation`` names a sample annotation, maps sample labels to classes, or lists a class for each sample.
    """
    if annotation is None:
        return None
    samples = axes[SAMPLE].values
    if isinstance(annotation, str):
        known = [str(key) for key, coord in axes.coords.items() if coord.dims == (SAMPLE,) and key != SAMPLE]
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
    return np.asarray(pd.factorize(labels)[0])

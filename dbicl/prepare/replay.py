"""Applies a result's recorded corrections to some rows again, so that figures show what was searched."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY
from dbicl.prepare.batches import Batches
from dbicl.prepare.options import sample_classes
from dbicl.prepare.recipe import correct
from dbicl.prepare.record import correction_of


def prepared_rows(record: Mapping[str, Any], axes: xr.Dataset, rows: Array, values: Array) -> Array:
    """``values`` holds every sample of ``rows``. Samples are not pooled, and no row is set aside."""
    prepared = np.array(values, float)
    classes, design = sample_classes("batch", record["batch"], axes), record.get("protect")
    batches = None if classes is None else Batches(classes, None if design is None else np.array(design))
    modality = annotations(axes, FEATURE).get(MODALITY)
    for facts in record["modalities"]:
        own = (
            np.arange(len(rows))
            if modality is None
            else np.flatnonzero(modality[rows].astype(str) == facts["name"])
        )
        if len(own):
            correction = correction_of(facts)
            prepared[own] = correct(correction.measured(prepared[own]), correction, batches)
            for copy, original in correction.repeated_samples:
                prepared[own, copy] = prepared[own, original]
    return prepared

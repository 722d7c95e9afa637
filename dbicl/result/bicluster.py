"""One bicluster of a result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.candidate import CONSTANT, ORDER
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE
from dbicl.result.display import in_brief


@dataclass(frozen=True, eq=False, repr=False)
class Bicluster:
    """An ordered list of columns, and the rows that rise (sign +1) or fall (sign -1) along it."""

    id: int
    """Its place in the result as the search returned it. Slicing and sorting keep it."""
    rows: Array
    signs: Array
    cols: Array
    levels: Array
    """Each column's step in the pattern. Columns that share a step are tied or are replicates."""
    col_signs: Array
    """-1 for a column whose values are negated first. Only BicSPAM's symmetries on columns give any."""
    score: float
    log10_p: float
    """Corrected for the search. NaN where no test was made."""
    tolerance: float
    """The largest share of column pairs that any of its rows has out of order, on the prepared values."""
    weights: Array
    """How closely each row follows the others, from 0 to 1. The heaviest are its hubs."""
    kind: str
    """In words: order, constant block, graded programme, on/off programme or broad axis."""
    axes: xr.Dataset
    attrs: Mapping[str, Any]
    """What was run, as in the result that it came from."""
    sample_activity: Array | None
    """Its level in every sample of the matrix, where the result holds that."""
    eligible: Array | None
    """As in the result that it came from."""

    @property
    def features(self) -> Array:
        return self.axes[FEATURE].values[self.rows]

    @property
    def samples(self) -> Array:
        return self.axes[SAMPLE].values[self.cols]

    @property
    def by_weight(self) -> Array:
        """The places of its rows, the heaviest first: ``b.features[b.by_weight]`` starts with its hubs."""
        return np.argsort(-self.weights, kind="stable")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.cols)

    @property
    def is_order(self) -> bool:
        """Whether it is an order or a constant block, which says nothing of the samples outside it."""
        return self.kind in (ORDER, CONSTANT)

    @property
    def modalities(self) -> dict[str, int]:
        """How many of its rows each modality gives, most first. Empty unless the matrix is multi-omics."""
        of_row = annotations(self.axes, FEATURE).get(MODALITY)
        return {} if of_row is None else pd.Series(of_row[self.rows]).value_counts().to_dict()

    def submatrix(self, matrix: Any, *, prepared: bool = False) -> xr.DataArray:
        """Its values, with the samples in pattern order and the coordinates ``sign`` and ``level``.

        ``matrix`` is anything that :func:`dbicl.open_matrix` takes, and is matched by label.
        A lazy matrix gives a lazy result, which reads only the chunks that hold these cells.
        ``prepared`` gives the values as the search saw them, without depth, column offsets or batch effects.
        """
        from dbicl.api.submatrix import submatrix

        return submatrix(self, matrix, prepared)

    def __repr__(self) -> str:
        return in_brief(self)

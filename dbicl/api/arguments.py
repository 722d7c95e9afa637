"""What the analyses and figures take: a result, and perhaps another cohort and a sample sheet."""

import os
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from dbicl.io.matrix import open_matrix
from dbicl.io.result_store import open_result
from dbicl.io.sample_sheet import join_samples
from dbicl.model.matching import places_of, with_annotations_of
from dbicl.model.matrix import SAMPLE, axes_of
from dbicl.result.bicluster import Bicluster
from dbicl.result.biclusters import Biclusters

ResultLike: TypeAlias = Biclusters | Bicluster | str | os.PathLike[str]


def as_result(result: ResultLike) -> Biclusters:
    return open_result(result) if isinstance(result, str | os.PathLike) else Biclusters.of(result)


class Cohort:
    """The samples of ``data``, or else those searched, with all that is known of them in ``axes``."""

    def __init__(self, result: Biclusters, data: Any, sheet: Any) -> None:
        self.result, self.matrix = result, None if data is None else open_matrix(data)
        axes, self.were_searched = result.axes, True
        if self.matrix is not None:
            from dbicl.api.cohort import is_searched_matrix  # Which loads the kernels.

            # Two cohorts may use the same labels, so a result's annotations go only with its own values.
            self.were_searched = is_searched_matrix(result, self.matrix)
            axes = with_annotations_of(self.matrix, axes) if self.were_searched else axes_of(self.matrix)
        self.axes: xr.Dataset = axes if sheet is None else join_samples(axes, sheet)

    def activity(self) -> pd.DataFrame:
        levels = self.result.activity(self.matrix)
        return levels.iloc[places_of(self.axes.get_index(SAMPLE), levels.index)]

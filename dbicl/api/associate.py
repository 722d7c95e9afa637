"""``associate``: which sample annotations each bicluster goes with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from dbicl.analysis.association import associations
from dbicl.api.enrich import ResultLike, as_result
from dbicl.io.sample_sheet import join_samples
from dbicl.model.biclusters import Biclusters
from dbicl.model.errors import InputError
from dbicl.model.matching import sample_annotations
from dbicl.prepare.options import sample_classes


def with_samples(result: Biclusters, samples: Any) -> Biclusters:
    """The result with a sample sheet's annotations joined to its own."""
    if samples is None:
        return result
    return replace(result, axes=join_samples(result.axes, samples))


def associate(
    result: ResultLike,
    samples: Any = None,
    *,
    annotations: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Test each bicluster against sample annotations, by membership and by position in its order.

    Returns a line for each test, the strongest first. ``q`` and ``bonferroni`` correct for the whole table.
    Where the search pooled samples with ``groups``, each condition counts once.

    Parameters
    ----------
    samples
        A sample sheet (a path, a DataFrame or a Series), joined by label. Annotations that the matrix had
        when it was searched need none.
    annotations
        The ones to test. By default, all that are neither constant nor identifiers.
    categorical
        Annotations whose numbers are only codes, such as batches 1, 2 and 3.
    """
    result = with_samples(as_result(result), samples)
    chosen = sample_annotations(result.axes, annotations)
    if not chosen:
        raise InputError(
            "The samples have no annotation that tells groups apart. Pass a sample sheet (--samples)."
        )
    groups = sample_classes("groups", result.attrs.get("preparation", {}).get("groups"), result.axes)
    return associations(result, chosen, sample_annotations(result.axes, categorical), groups)

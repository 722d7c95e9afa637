"""How each module goes with each sample annotation: the tests' results, and the sizes of the differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dbicl.model.arrays import Array
from dbicl.model.biclusters import Biclusters
from dbicl.plot.colours import Annotation, Groups
from dbicl.plot.report.contents import rounded


def links_of(
    result: Biclusters, activity: Array, annotations: Sequence[Annotation], tests: pd.DataFrame
) -> list[list[dict[str, Any]]]:
    """For each module, a link to each annotation. ``strength`` is the share of variance explained."""
    links: list[list[dict[str, Any]]] = [[] for _ in range(len(result))]
    for place, annotation in enumerate(annotations):
        own = tests[tests["annotation"] == annotation.name]
        columns = {"q": rounded(own.groupby("bicluster")["q"].min().reindex(result.ids), None)}
        if isinstance(annotation, Groups):
            by_level = own.groupby(["bicluster", "level"])["q"].min().unstack()
            by_level = by_level.reindex(index=result.ids, columns=annotation.levels)
            if len(annotation.levels) == 2:  # One test serves both.
                by_level = pd.concat([by_level.min(axis=1)] * 2, axis=1)
            columns |= {"levelQ": rounded(by_level, None), **_by_group(activity, annotation)}
        else:
            numbers = pd.Series(annotation.numbers).rank()
            with np.errstate(invalid="ignore", divide="ignore"):
                r = pd.DataFrame(activity.T).rank().corrwith(numbers).fillna(0)
            columns |= {"effect": rounded(r), "strength": rounded(r**2, 4)}
        for number, each in enumerate(links):
            each.append({"annotation": place, **{name: column[number] for name, column in columns.items()}})
    return links


def _by_group(activity: Array, groups: Groups) -> dict[str, list[Any]]:
    """Each group's mean, and how far it lies from the rest in pooled SDs, which is Cohen's d."""
    labelled = np.flatnonzero(groups.codes >= 0)
    shape = len(groups.codes), len(groups.levels)
    member = sparse.csr_array((np.ones(len(labelled)), (labelled, groups.codes[labelled])), shape)
    values = np.nan_to_num(activity)
    counts, sums, squares = (each @ member for each in (np.isfinite(activity), values, values**2))
    count, total, square = (each.sum(axis=1, keepdims=True) for each in (counts, sums, squares))
    with np.errstate(invalid="ignore", divide="ignore"):
        means, rest = sums / counts, (total - sums) / (count - counts)
        within = (square - sums * means - (total - sums) * rest) / (count - 2)
        contrasts = (means - rest) / np.sqrt(np.maximum(within, 1e-6))
        # Adjusted, as many small groups would explain much by chance.
        left = (square[:, 0] - np.nansum(sums * means, axis=1)) / (count[:, 0] - (counts > 0).sum(axis=1))
        explained = 1 - left / ((square - total**2 / count) / (count - 1))[:, 0]
    strength = rounded(np.nan_to_num(explained).clip(0, 1), 4)
    return {"means": rounded(means, 3), "contrasts": rounded(contrasts), "strength": strength}

"""Whether a bicluster's samples, or their order, go with a sample annotation."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from dbicl.analysis.corrections import corrected
from dbicl.analysis.hypergeometric import log_tail
from dbicl.model.arrays import Array
from dbicl.model.biclusters import Bicluster, Biclusters
from dbicl.model.matching import is_known
from dbicl.model.ragged import offsets


class _Test(NamedTuple):
    test: str
    level: str
    direction: str
    n_level: int
    n_samples: int
    effect: float
    p: float


def associations(
    result: Biclusters, annotations: Mapping[str, Array], categorical: Collection[str], groups: Array | None
) -> pd.DataFrame:
    """Every test, the strongest first, corrected as one family.

    The samples of one of ``groups`` enter a bicluster together, so they are one observation.
    """
    if groups is not None:
        result = _of_conditions(result, groups)
    lines = []
    for name, values in annotations.items():
        if name in categorical or values.dtype.kind not in "iuf":
            codes, levels = pd.factorize(pd.Series(values, dtype=object).where(is_known(values)))
            if groups is not None:
                codes = pd.Series(codes).groupby(groups).agg(_majority).to_numpy()
            names = [f"{each:g}" if isinstance(each, float) else str(each) for each in levels]
            lines += [(number, name, *test) for number, test in _by_level(result, codes, names)]
        else:
            numbers = values if groups is None else pd.Series(values).groupby(groups).mean().to_numpy()
            lines += [(each.id, name, *test) for each in result for test in _by_number(each, numbers)]
    table = pd.DataFrame(lines, columns=["bicluster", "annotation", *_Test._fields])
    table = table.astype({"bicluster": int, "n_level": int, "n_samples": int, "effect": float, "p": float})
    return table.assign(**corrected(table["p"].to_numpy())).sort_values("p", kind="stable", ignore_index=True)


def _of_conditions(result: Biclusters, groups: Array) -> Biclusters:
    """The same biclusters, with each group's number in place of its samples."""
    owners = np.repeat(np.arange(len(result)), result.n_cols)
    cols = groups[result.col_indices]
    first = ~pd.DataFrame({"owner": owners, "col": cols}).duplicated().to_numpy()
    return replace(
        result,
        col_indptr=offsets(first)[result.col_indptr],
        col_indices=cols[first],
        col_levels=result.col_levels[first],
        col_signs=result.col_signs[first],
    )


def _majority(codes: pd.Series) -> int:
    """The level of more than half of a group's annotated samples, or else -1 for missing."""
    counts = np.bincount(codes[codes >= 0], minlength=1)
    return int(counts.argmax()) if 2 * counts.max() > counts.sum() else -1


def _by_level(result: Biclusters, codes: Array, levels: list[str]) -> Iterator[tuple[int, _Test]]:
    """Each level against the rest. A code of -1 is missing."""
    totals = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
    population = int(totals.sum())
    table = np.zeros((len(result), len(levels) + 1), np.int64)
    np.add.at(table, (np.repeat(np.arange(len(result)), result.n_cols), codes[result.col_indices] + 1), 1)
    table = table[:, 1:]
    tails = np.exp(log_tail(table, population, totals, table.sum(axis=1, keepdims=True)))
    for bicluster, counts, p in zip(result, table, tails, strict=True):
        drawn = int(counts.sum())
        for code in np.flatnonzero((totals > 1) & (totals < population) & (0 < drawn < population)):
            fold = counts[code] / drawn / (totals[code] / population)
            direction = "enriched" if fold > 1 else "not enriched"
            yield (
                bicluster.id,
                _Test("membership", levels[code], direction, counts[code], drawn, fold, p[code]),
            )
        yield from ((bicluster.id, test) for test in _by_place(bicluster, codes, levels, counts))


def _by_place(bicluster: Bicluster, codes: Array, levels: list[str], counts: Array) -> Iterator[_Test]:
    known = codes[bicluster.cols] >= 0
    inside, steps = codes[bicluster.cols][known], bicluster.levels[known]
    if _varies(steps):
        tested = np.flatnonzero((counts > 1) & (counts < len(inside)))
        # With two levels, the second test would be the first one mirrored.
        for code in tested[:1] if np.count_nonzero(counts) == 2 else tested:
            effect, p = _rank_sum(steps[inside == code], steps[inside != code])
            yield _Test(
                "order", levels[code], _word(effect, "late", "early"), counts[code], len(inside), effect, p
            )


def _by_number(bicluster: Bicluster, values: Array) -> Iterator[_Test]:
    known = ~np.isnan(values[bicluster.cols])
    inside, steps = values[bicluster.cols][known], bicluster.levels[known]
    outside = np.delete(values, bicluster.cols)
    outside = outside[~np.isnan(outside)]
    count = len(inside)
    if count and len(outside) and _varies(np.concatenate([inside, outside])):
        effect, p = _rank_sum(inside, outside)
        yield _Test("membership", "", _word(effect, "higher", "lower"), count, count, effect, p)
    if count > 2 and _varies(inside) and _varies(steps):
        effect, p = stats.kendalltau(steps, inside)
        yield _Test("order", "", _word(effect, "rises", "falls"), count, count, effect, p)


def _rank_sum(first: Array, second: Array) -> tuple[float, float]:
    """The rank-biserial correlation, and the two-sided p-value of the Mann–Whitney test."""
    # SciPy would go exact for a few samples against any number, which is slow for many thousands.
    method = "auto" if len(first) * len(second) <= 2000 else "asymptotic"
    wins, p = stats.mannwhitneyu(first, second, method=method)
    return 2 * wins / (len(first) * len(second)) - 1, p


def _varies(values: Array) -> bool:
    return len(values) > 1 and bool((values != values[0]).any())


def _word(effect: float, positive: str, negative: str) -> str:
    return positive if effect > 0 else negative if effect < 0 else "neither"

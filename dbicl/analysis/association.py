"""Whether a bicluster's activity, its samples or their order go with a sample annotation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from dbicl.analysis.activity_tests import against_survival, against_trait
from dbicl.analysis.corrections import corrected
from dbicl.analysis.follow_up import FollowUp
from dbicl.analysis.hypergeometric import log_tail
from dbicl.analysis.traits import Trait, design_of
from dbicl.model.arrays import Array
from dbicl.model.ragged import offsets
from dbicl.result.biclusters import Bicluster, Biclusters

_COLUMNS = {
    "bicluster": int,
    **dict.fromkeys(("annotation", "test", "level", "direction"), object),
    **dict.fromkeys(("n_level", "n_samples"), int),
    **dict.fromkeys(("effect", "p", "bonferroni", "q", "difference", "ci_low", "ci_high"), float),
}


class _Test(NamedTuple):
    test: str
    level: str
    direction: str
    n_level: int
    n_samples: int
    effect: float
    p: float


def associations(
    activity: pd.DataFrame,
    orders: Biclusters,
    traits: Mapping[str, Trait],
    outcomes: Mapping[tuple[str, str], FollowUp],
    covariates: list[Trait],
    groups: Array | None,
) -> pd.DataFrame:
    """Every test, the strongest first, corrected as one family. ``orders`` are tested by their columns too.

    The samples of one of ``groups`` enter a bicluster together, so they are one observation.
    """
    if groups is not None:
        activity, orders = activity.groupby(groups).mean(), _of_conditions(orders, groups)
        traits = {name: each.pooled(groups) for name, each in traits.items()}
        outcomes = {pair: each.pooled(groups) for pair, each in outcomes.items()}
        covariates = [each.pooled(groups) for each in covariates]
    levels, design = activity.to_numpy().T, design_of(covariates, len(activity))
    tables = [
        lines.assign(annotation=name)
        for name, trait in traits.items()
        for lines in against_trait(levels, trait, design)
    ]
    tables += [
        against_survival(levels, each, design).assign(annotation=time, level=event)
        for (time, event), each in outcomes.items()
    ]
    tables = [each.assign(bicluster=activity.columns[each["bicluster"]]) for each in tables if len(each)]
    lines = []
    for name, trait in traits.items():
        if trait.codes is not None:
            lines += [(number, name, *test) for number, test in _by_level(orders, trait.codes, trait.levels)]
        if trait.numbers is not None:
            lines += [(each.id, name, *test) for each in orders for test in _by_number(each, trait.numbers)]
    if lines or not tables:
        tables.append(pd.DataFrame(lines, columns=["bicluster", "annotation", *_Test._fields]))
    table = pd.concat(tables).reindex(columns=list(_COLUMNS)).astype(_COLUMNS)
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


def _by_level(result: Biclusters, codes: Array, levels: Sequence[str]) -> Iterator[tuple[int, _Test]]:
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
                _Test("membership", levels[int(code)], direction, counts[code], drawn, fold, p[code]),
            )
        yield from ((bicluster.id, test) for test in _by_place(bicluster, codes, levels, counts))


def _by_place(bicluster: Bicluster, codes: Array, levels: Sequence[str], counts: Array) -> Iterator[_Test]:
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
    pairs = len(first) * len(second)
    # Both ways leave ties uncorrected, which errs on the safe side. Corrected for them, the Gaussian tail is
    # far too thin where nearly all values are 0.
    exact = min(len(first), len(second)) <= 8 and pairs <= 2000
    wins, p = stats.mannwhitneyu(first, second, method="exact" if exact else "asymptotic")
    if not exact:
        p = math.erfc(abs(wins - pairs / 2) / math.sqrt(pairs * (len(first) + len(second) + 1) / 6))
    return 2 * wins / pairs - 1, p


def _varies(values: Array) -> bool:
    return len(values) > 1 and bool((values != values[0]).any())


def _word(effect: float, positive: str, negative: str) -> str:
    return positive if effect > 0 else negative if effect < 0 else "neither"

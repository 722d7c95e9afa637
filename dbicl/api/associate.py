"""``associate``: which sample annotations each bicluster goes with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.association import associations
from dbicl.analysis.follow_up import FollowUp, evident_follow_up, read_follow_up
from dbicl.analysis.trait_tests import FEWEST_EVENTS
from dbicl.analysis.traits import Trait, read_trait
from dbicl.api.arguments import Cohort, ResultLike, as_result
from dbicl.io.reading import notice, some_of
from dbicl.model import matching
from dbicl.model.arrays import Array
from dbicl.model.candidate import CONSTANT, ORDER
from dbicl.model.errors import InputError
from dbicl.model.matching import listed, sample_annotations
from dbicl.model.matrix import SAMPLE
from dbicl.prepare.options import sample_classes
from dbicl.result.display import with_hubs


def associate(
    result: ResultLike,
    samples: Any = None,
    *,
    annotations: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
    survival: tuple[str, str] | None = None,
    matrix: Any = None,
) -> pd.DataFrame:
    """Test each bicluster's activity, over all samples, against sample annotations and survival.

    Returns a line for each test, the strongest first. ``q`` and ``bonferroni`` correct for the whole table.
    An order is also tested by which samples it holds, and where. What was skipped is logged, and kept in the
    table's ``attrs``. Where the search pooled samples with ``groups``, each condition counts once.

    Parameters
    ----------
    samples
        A sample sheet (a path, a DataFrame or a Series), joined by label. Annotations that the matrix had
        when it was searched need none.
    annotations
        The ones to test. By default, all that are neither constant nor identifiers.
    categorical
        Annotations whose numbers are only codes, where their names do not say so.
    covariates
        Annotations to adjust every test for. Samples that lack one are left out.
    survival
        The names of a time and of whether it ended in the event, for Cox's model. A pair with plain names,
        such as ``os_months`` and ``os_status``, is found without it.
    matrix
        Another cohort to test in, as in :meth:`Biclusters.activity`. ``samples`` then describes its samples.
    """
    result = as_result(result)
    cohort = Cohort(result, matrix, samples)
    axes, record = cohort.axes, result.attrs.get("preparation", {}) if cohort.were_searched else {}
    adjusting = sample_annotations(axes, covariates)
    chosen = (
        matching.annotations(axes, SAMPLE) if annotations is None else sample_annotations(axes, annotations)
    )
    outcomes, skipped, censored = _outcomes(axes, chosen, survival)
    batches = sample_classes("batch", record.get("batch"), result.axes)
    codes = sample_annotations(axes, categorical)

    read = {}
    for name, values in {**chosen, **adjusting}.items():
        as_codes = name in codes or (batches is not None and np.array_equal(pd.factorize(values)[0], batches))
        if name not in censored:
            asked = annotations is not None or name in adjusting
            read[name] = read_trait(name, values, as_codes=as_codes, asked=asked)
    for name in (name for name in adjusting if name in censored or not read[name].is_testable):
        cause = read[name].note if name in read else "it is an outcome"
        raise InputError(f'"{name}" cannot be a covariate: {cause}.')
    skipped |= {name: each.note for name, each in read.items() if not each.is_testable}
    traits = {name: each for name, each in read.items() if each.is_testable and name not in adjusting}
    if not traits and not outcomes:
        why = "".join(f' "{name}": {cause}.' for name, cause in list(skipped.items())[:5])
        raise InputError(
            f"No annotation of the samples tells groups apart.{why} Pass a sample sheet (--samples)."
        )

    terms = [read[name] for name in adjusting]
    if batches is not None and record.get("protect") is not None:
        # What was protected was estimated within batches, and is no surer than they allow.
        terms.append(Trait(batches, tuple(map(str, range(batches.max() + 1)))))
        notice("The search protected a design from its batches, so every test is adjusted for them.")
    only_activity = bool(terms) or not cohort.were_searched
    orders = result[:0] if only_activity else result[np.isin(result.kinds, (ORDER, CONSTANT))]
    try:
        activity = cohort.activity()
    except InputError as error:
        if only_activity or survival is not None or matrix is not None:
            raise
        notice(f"Activity is not tested. {error}")
        activity = pd.DataFrame(index=axes.get_index(SAMPLE))
    groups = sample_classes("groups", record.get("groups"), result.axes)
    table = associations(activity, orders, traits, outcomes, terms, groups)
    for name in [*traits, *(time for time, _ in outcomes)] if len(result) else ():
        if not table["annotation"].eq(name).any():
            skipped[name] = _why_untested(name not in traits, bool(terms))
    notes = {name: each.note for name, each in read.items() if each.note and name not in skipped}
    notes |= {time: _about(event, each) for (time, event), each in outcomes.items() if time not in skipped}
    table.attrs = {"skipped": skipped, "notes": notes, "covariates": list(adjusting)}
    for heading, causes in ("Not tested: ", skipped), ("", notes):
        for cause in dict.fromkeys(causes.values()):
            notice(f"{heading}{some_of([name for name in causes if causes[name] == cause], 10)}: {cause}.")
    return with_hubs(table, result)


def _outcomes(
    axes: xr.Dataset, chosen: Mapping[str, Array], survival: Any
) -> tuple[dict[tuple[str, str], FollowUp], dict[str, str], set[str]]:
    """The pairs to test, the censored times that cannot be, and all columns that are no plain trait."""
    evident, doubtful = evident_follow_up(matching.annotations(axes, SAMPLE))
    asked = {} if survival is None else {tuple(listed(survival)): read_follow_up(axes, survival)}
    pairs = [pair for pair in evident if chosen.keys() & pair and pair[0] not in listed(survival)]
    outcomes = asked | {pair: read_follow_up(axes, pair) for pair in pairs}
    paired = {name for pair in outcomes for name in pair}
    skipped = {name: cause for name, cause in doubtful.items() if name in chosen and name not in paired}
    return outcomes, skipped, paired | set(skipped)


def _about(event: str, follow_up: FollowUp) -> str:
    counts = f"{np.nansum(follow_up.events):,.0f} events, {np.sum(follow_up.events == 0):,} censored"
    return f'tested as survival, with "{event}" ({counts})' + f", and {follow_up.note}" * bool(follow_up.note)


def _why_untested(is_survival: bool, adjusted: bool) -> str:
    if is_survival:
        return f"Cox's model needs {FEWEST_EVENTS} events, and one more for each covariate term"
    return "too few samples have it" + ", or the covariates determine it" * adjusted

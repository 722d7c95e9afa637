"""The table of all tests of biclusters against sample annotations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dbicl.analysis.corrections import corrected
from dbicl.analysis.follow_up import FollowUp
from dbicl.analysis.trait_tests import Lines, activity_tests, order_tests, survival_tests
from dbicl.analysis.traits import Trait, design_matrix
from dbicl.model.arrays import Array
from dbicl.result.biclusters import Biclusters

_COLUMNS = {
    "bicluster": int,
    **dict.fromkeys(("annotation", "test", "level", "direction"), object),
    **dict.fromkeys(("n_level", "n_samples"), int),
    **dict.fromkeys(("effect", "p", "bonferroni", "q", "difference", "ci_low", "ci_high"), float),
}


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
    steps = np.full((len(orders), len(activity)), np.nan, np.float32)
    steps[np.arange(len(orders)).repeat(orders.n_cols), orders.col_indices] = orders.col_levels
    if groups is not None:
        activity = activity.groupby(groups).mean()
        steps = pd.DataFrame(steps.T).groupby(groups).min().to_numpy().T
        traits = {name: each.pooled(groups) for name, each in traits.items()}
        outcomes = {pair: each.pooled(groups) for pair, each in outcomes.items()}
        covariates = [each.pooled(groups) for each in covariates]
    levels, ids = activity.to_numpy().T, activity.columns.to_numpy()
    design = design_matrix(covariates, len(activity))
    columns: dict[str, list[object]] = {name: [] for name in _COLUMNS}

    def add(tests: Lines, ids: Array, **named: str) -> None:
        for lines in tests:
            lines |= {"bicluster": ids[lines["bicluster"]], **named}
            for name, column in columns.items():
                column += np.full(np.size(lines["p"]), lines.get(name, np.nan), object).tolist()

    add(activity_tests(levels, traits, design), ids)
    for name, trait in traits.items():
        add(order_tests(steps, trait), orders.ids, annotation=name)
    for (time, event), outcome in outcomes.items():
        add(survival_tests(levels, outcome, design), ids, annotation=time, level=event)
    table = pd.DataFrame(columns).astype(_COLUMNS).dropna(subset="p")
    table = table.assign(**corrected(table["p"].to_numpy()), strength=table["difference"].abs())
    # The markers of a rare group all reach the least p that there is.
    return table.sort_values(["p", "strength"], ascending=[True, False], ignore_index=True)[list(_COLUMNS)]

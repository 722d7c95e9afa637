"""Biclusters × sample annotations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dbicl.model.display import natural
from dbicl.model.errors import InputError
from dbicl.model.options import check_count, check_share
from dbicl.plot import canvas
from dbicl.plot.panel import alike_together


def associations(
    table: pd.DataFrame,
    *,
    alpha: float = 0.05,
    max_biclusters: int = 30,
    max_traits: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Draw a table from :func:`dbicl.associate`: how each bicluster's activity goes with each trait.

    A cell's colour is the correlation, or for survival the log2 hazard ratio. Its number is written where
    q is at most ``alpha``. Every trait's best bicluster is drawn before any second best.
    """
    check_count("max_biclusters", max_biclusters, 1)
    check_count("max_traits", max_traits, 1)
    check_share("alpha", alpha)
    if not isinstance(table, pd.DataFrame) or not {"bicluster", "annotation", "test", "level"} <= set(table):
        raise InputError("The first argument must be the table that dbicl.associate returns.")
    tests = table[table["test"].isin(["activity", "survival"])].sort_values("p", kind="stable")
    if tests.empty:
        return canvas.nothing(ax, "No tests of activity")
    is_survival, level = tests["test"] == "survival", tests["level"].fillna("").astype(str)
    tests = tests.assign(
        trait=tests["annotation"].astype(str)
        + (": " + level).where(level != "", "").mask(is_survival, " (HR)"),
        shade=tests["effect"].mask(is_survival, np.log2(tests["effect"].clip(lower=1e-9))),
    )
    traits = pd.Index(sorted(tests["trait"].unique()[:max_traits], key=natural))
    shown = tests[tests["trait"].isin(traits)].drop_duplicates(["bicluster", "trait"])
    ids = shown["bicluster"].iloc[np.argsort(shown.groupby("trait").cumcount(), kind="stable")].unique()
    shades = shown.pivot(index="bicluster", columns="trait", values="shade").loc[ids[:max_biclusters], traits]
    shades = shades.iloc[alike_together(shades.to_numpy())]

    names = canvas.bicluster_labels(table, shades.index)
    labels = canvas.literals(list(traits), 40)
    height = 1.2 + 0.19 * len(names) + 0.055 * max(map(len, labels))
    ax = canvas.axes_for(ax, 3.4 + 0.4 * len(traits), max(3, height))
    image = canvas.paint(ax, shades.to_numpy(), cmap=canvas.RED_BLUE, vmin=-1, vmax=1)
    for line in shown[(shown["q"] <= alpha) & shown["bicluster"].isin(shades.index)].itertuples():
        place = traits.get_loc(line.trait), shades.index.get_loc(line.bicluster)
        colour = "white" if abs(line.shade) > 0.6 else "black"
        text = f"{line.effect:.2f}".replace("-", "−")
        ax.text(*place, text, ha="center", va="center", fontsize=canvas.SMALL - 2, color=colour)
    ax.set_xticks(range(len(labels)), labels, rotation=90)
    ax.set_yticks(range(len(names)), names)
    canvas.colour_bar(ax, image, "correlation" + ", or log2 HR" * bool(is_survival.any()))
    x = f"{canvas.part_of('traits', len(traits), tests['trait'].nunique())}; numbers where q ≤ {alpha:g}"
    y = canvas.part_of("biclusters", len(names), tests["bicluster"].nunique())
    return canvas.finish(ax, "Activity against traits", x, y)

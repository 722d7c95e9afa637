"""One bicluster's activity against what is known of the samples: groups, numbers and survival."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dbicl.analysis.follow_up import read_follow_up
from dbicl.model.arrays import Array
from dbicl.model.display import counted, p_text
from dbicl.model.errors import InputError
from dbicl.model.matching import sample_annotations
from dbicl.plot import canvas
from dbicl.plot.cohort import scored
from dbicl.plot.colours import FALLING, RISING, Groups, as_annotation
from dbicl.result.biclusters import Bicluster, Biclusters

_MOST_IN_OWN_ORDER = 6


def activity_by(
    bicluster: Bicluster | Biclusters,
    annotation: str,
    matrix: Any = None,
    *,
    samples: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bicluster's activity in each group of samples, as boxes and points, or against a number.

    More than six groups are sorted by their mean. ``matrix`` and ``samples`` are as in :func:`activity`.
    """
    one = Biclusters.of(bicluster)[:1]
    if not len(one):
        return canvas.nothing(ax)
    if not isinstance(annotation, str):
        raise InputError(
            "The second argument must be the name of a sample annotation, and the third a matrix."
        )
    table, axes = scored(one, matrix, samples)
    activity = table.to_numpy()[:, 0]
    by = as_annotation(annotation, sample_annotations(axes, annotation)[annotation])
    size = float(np.clip(200 / np.sqrt(len(activity)), 2, 20))
    if isinstance(by, Groups):
        ax = _boxes(ax, activity, by, size)
    else:
        ax = canvas.axes_for(ax, 4.2, 3.4)
        ax.scatter(by.numbers, activity, size, by.colours[1], alpha=0.6, linewidths=0)
    canvas.label_axes(ax, canvas.literal(annotation, 48), "activity")
    return canvas.finish(ax, f"Bicluster {one.ids[0]}: {canvas.hubs(one[0], 3)}", frame=("left", "bottom"))


def _boxes(ax: Axes | None, activity: Array, groups: Groups, size: float) -> Axes:
    members = [activity[(groups.codes == code) & ~np.isnan(activity)] for code in range(len(groups.levels))]
    shown = [code for code, own in enumerate(members) if len(own)]
    if not shown:
        raise InputError(f"No sample has both an activity and a value of {groups.name!r}.")
    if len(shown) > _MOST_IN_OWN_ORDER:
        shown.sort(key=lambda code: -members[code].mean())
    names, colours = canvas.literals(groups.levels), groups.colours
    upright = len(shown) > _MOST_IN_OWN_ORDER or max(map(len, names)) > 9
    ax = canvas.axes_for(ax, min(16, 1.2 + len(shown) * (0.17 if len(shown) > 12 else 0.7)), 3.4 + upright)
    rng, line = np.random.default_rng(0), {"color": "0.15", "linewidth": 0.8}
    for place, own in enumerate(members[code] for code in shown):
        across = place + rng.uniform(-0.22, 0.22, len(own)) * (len(own) > 2)
        ax.scatter(across, own, size, colours[shown[place]], alpha=0.8, linewidths=0)
    ax.boxplot(
        [members[code] for code in shown],
        positions=range(len(shown)),
        widths=0.65,
        showfliers=False,
        showcaps=False,
        boxprops=line,
        whiskerprops=line,
        medianprops=line | {"linewidth": 1.6},
    )
    form = "{} ({:,})" if upright else "{}\nn = {:,}"
    labels = [form.format(names[code], len(members[code])) for code in shown]
    ax.set_xticks(range(len(shown)), labels, rotation=90 * upright)
    return ax


def kaplan_meier(
    bicluster: Bicluster | Biclusters,
    survival: tuple[str, str],
    matrix: Any = None,
    *,
    samples: Any = None,
    split: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw survival where a bicluster is high and where it is low, with 95% bands and the numbers at risk.

    The log-rank p is for this one split, and is not corrected for the other biclusters that you could draw.

    Parameters
    ----------
    survival
        The names of two sample annotations: the time, and whether it ended in the event.
    matrix, samples
        Another cohort, and a sample sheet. By default, the samples that were searched are drawn.
    split
        ``"median"``, ``"tertiles"`` (the middle third is left out) or ``"active"`` (on against off).
        By default an on/off programme is split by ``"active"``, and any other at the median.
    """
    from scipy.stats import logrank

    from dbicl.plot.curves import arms

    one = Biclusters.of(bicluster)[:1]
    if not len(one):
        return canvas.nothing(ax)
    table, axes = scored(one, matrix, samples)
    if not isinstance(survival, tuple | list) or len(columns := sample_annotations(axes, survival)) != 2:
        raise InputError('survival must name two annotations, as in ("time", "event").')
    low, high = both = arms(table.to_numpy()[:, 0], one[0].kind, read_follow_up(columns, *survival), split)
    for empty in (arm for arm in both if not len(arm.times)):
        raise InputError(f'No sample with a known outcome is "{empty.name}" in bicluster {one.ids[0]}.')

    ax = canvas.axes_for(ax, 4.8, 4)
    ax.set(xlim=(0, 1.02 * max(low.times.max(), high.times.max()) or 1), ylim=(0, 1.03))
    ticks = [tick for tick in ax.get_xticks() if tick <= ax.get_xlim()[1]]
    _below(ax, "at risk", 0, 0, "0.15", ha="left")
    for line, (arm, colour) in enumerate(((high, RISING), (low, FALLING)), 1):
        curve = arm.survival()
        times, lost = np.append(0, curve.quantiles), arm.times[~arm.events]
        label = f"{arm.name} (n = {len(arm.times):,}, {counted(int(arm.events.sum()), 'event')})"
        ax.step(times, np.append(1, curve.probabilities), where="post", color=colour, label=label)
        ax.scatter(lost, curve.evaluate(lost), 16, colour, marker="|", linewidths=0.7)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # No band at 0 or at 1.
            band = curve.confidence_interval(method="log-log")
        bounds = band.low.probabilities, band.high.probabilities
        ax.fill_between(curve.quantiles, *bounds, step="post", color=colour, alpha=0.13, linewidth=0)
        for tick in ticks:
            _below(ax, f"{(arm.times >= tick).sum():,}", tick, line, colour)
    with np.errstate(invalid="ignore", divide="ignore"):
        p = logrank(low.censored, high.censored).pvalue
        test = "no events to compare" if np.isnan(p) else f"log-rank p = {p_text(np.log10(max(p, 1e-300)))}"
    ax.legend(title=test, fontsize=canvas.SMALL, title_fontsize=canvas.SMALL, frameon=False, alignment="left")
    canvas.label_axes(ax, canvas.literal(survival[0], 48), "share without the event")
    return canvas.finish(ax, f"Bicluster {one.ids[0]}: {canvas.hubs(one[0], 3)}", frame=("left", "bottom"))


def _below(ax: Axes, text: str, time: float, line: int, colour: str, ha: str = "center") -> None:
    place: dict[str, Any] = {
        "xycoords": ("data", "axes fraction"),
        "textcoords": "offset points",
        "annotation_clip": False,
    }
    ax.annotate(text, (time, 0), (0, -38 - 11 * line), ha=ha, fontsize=canvas.SMALL, color=colour, **place)

"""One bicluster's activity against what is known of the samples: groups, numbers and survival."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import scipy  # Its statistics load only where they are used.
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from dbicl.analysis.follow_up import read_follow_up
from dbicl.analysis.survival_curves import arms
from dbicl.api.arguments import Cohort
from dbicl.io.reading import notice
from dbicl.model.arrays import Array
from dbicl.model.display import counted, p_text
from dbicl.model.errors import InputError
from dbicl.model.matching import MOST_LEVELS, sample_annotations
from dbicl.plot import canvas
from dbicl.plot.strips import Annotation, as_annotation
from dbicl.result.bicluster import Bicluster
from dbicl.result.biclusters import Biclusters
from dbicl.result.display import hub_names


def activity_by(
    bicluster: Bicluster | Biclusters,
    annotation: str,
    matrix: Any = None,
    *,
    samples: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bicluster's activity in each group of samples, as boxes and points, or against a number.

    More than 14 groups are sorted by their mean. ``matrix`` and ``samples`` are as in :func:`activity`.
    """
    if not len(one := Biclusters.of(bicluster)[:1]):
        return canvas.nothing(ax)
    if not isinstance(annotation, str):
        raise InputError("The second argument must name a sample annotation, and the third be a matrix.")
    cohort = Cohort(one, matrix, samples)
    (activity,) = cohort.activity().to_numpy().T
    by = as_annotation(annotation, sample_annotations(cohort.axes, annotation)[annotation])
    size = float(np.clip(200 / np.sqrt(len(activity)), 2, 20))
    if by.levels is None:
        ax = canvas.axes_for(ax, 4.2, 3.4)
        ax.scatter(by.values, activity, size, by.colours[1], alpha=0.6, linewidths=0)
    else:
        ax = _boxes(ax, activity, by, size)
    return _finish(ax, one[0], annotation, "activity")


def _finish(ax: Axes, bicluster: Bicluster, x: str, y: str) -> Axes:
    hubs = ", ".join(canvas.literals(hub_names([bicluster], 3)[0], 14))
    title = f"Bicluster {bicluster.id}: {hubs}"
    return canvas.finish(ax, title, canvas.literal(x, 48), y, canvas.OPEN_FRAME)


def _boxes(ax: Axes | None, activity: Array, by: Annotation, size: float) -> Axes:
    groups = [(int(code), own) for code, own in pd.Series(activity).dropna().groupby(pd.Series(by.values))]
    if not groups:
        raise InputError(f"No sample has both an activity and a value of {by.name!r}.")
    if len(groups) > MOST_LEVELS:
        groups.sort(key=lambda group: -group[1].mean())
    names = canvas.literals(by.levels or ())
    is_crowded = len(groups) > 6 or max(map(len, names)) > 9
    width = min(16, 1.2 + len(groups) * (0.17 if len(groups) > 12 else 0.7))
    ax = canvas.axes_for(ax, width, 3.4 + is_crowded)
    rng, form = np.random.default_rng(0), "{} ({:,})" if is_crowded else "{}\nn = {:,}"
    for place, (code, own) in enumerate(groups, 1):
        across = place + rng.uniform(-0.22, 0.22, len(own)) * (len(own) > 2)
        ax.scatter(across, own, size, by.colours[code], alpha=0.8, linewidths=0)
    boxes, median = [own for _, own in groups], {"color": "black", "linewidth": 1.6}
    ax.boxplot(boxes, widths=0.65, showfliers=False, showcaps=False, medianprops=median)
    labels = [form.format(names[code], len(own)) for code, own in groups]
    ax.set_xticklabels(labels, rotation=90 * is_crowded)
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
    if not len(one := Biclusters.of(bicluster)[:1]):
        return canvas.nothing(ax)
    cohort = Cohort(one, matrix, samples)
    if (follow_up := read_follow_up(cohort.axes, survival)).note:
        notice(f'"{survival[0]}" and "{survival[1]}": {follow_up.note}.')
    low, high = both = arms(cohort.activity().to_numpy()[:, 0], one[0].kind, follow_up, split)
    for empty in (arm for arm in both if not len(arm.times)):
        raise InputError(f'No sample with a known outcome is "{empty.name}" in bicluster {one.ids[0]}.')

    ax = canvas.axes_for(ax, 4.8, 4)
    ax.set(xlim=(0, 1.02 * max(low.times.max(), high.times.max()) or 1), ylim=(0, 1.03))
    ticks = [tick for tick in ax.get_xticks() if tick <= ax.get_xlim()[1]]
    _below(ax, "at risk", 0, 0, "0.15", ha="left")
    for line, (arm, colour) in enumerate(((high, canvas.RISING), (low, canvas.FALLING)), 1):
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
        p = scipy.stats.logrank(low.censored, high.censored).pvalue
        test = "no events to compare" if np.isnan(p) else f"log-rank p = {p_text(np.log10(max(p, 1e-300)))}"
    ax.legend(title=test, alignment="left", **canvas.LEGEND)
    return _finish(ax, one[0], survival[0], "share without the event")


def _below(ax: Axes, text: str, time: float, line: int, colour: str, ha: str = "center") -> None:
    """A cell of the table under the axis."""
    below = ax.get_xaxis_transform() + ScaledTranslation(0, -0.53 - 0.15 * line, ax.figure.dpi_scale_trans)
    ax.text(time, 0, text, ha=ha, fontsize=canvas.SMALL, color=colour, transform=below)

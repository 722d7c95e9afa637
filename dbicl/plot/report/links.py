"""How each module goes with each sample annotation: the tests' results, and the sizes of the differences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dbicl.analysis.follow_up import FollowUp, read_follow_up
from dbicl.analysis.survival_curves import Arm, arms
from dbicl.model.arrays import Array
from dbicl.model.matching import annotations
from dbicl.model.matrix import SAMPLE
from dbicl.plot.report.contents import ALPHA, Links, rounded
from dbicl.plot.strips import as_annotation
from dbicl.result.biclusters import Biclusters


def annotations_and_links(
    result: Biclusters, activity: Array, kept: Array, tests: pd.DataFrame
) -> Iterator[tuple[dict[str, Any], Links]]:
    """Each annotation that was tested, with its values in the ``kept`` samples, in the sheet's order."""
    for name, values in annotations(result.axes, SAMPLE).items():
        own = tests[tests["annotation"] == name]
        if own.empty:
            continue
        if own["test"].iloc[0] == "survival":
            follow_up = read_follow_up(result.axes, (name, own["level"].iloc[0]))
            yield {"name": f"survival ({name})", "time": name}, _to_survival(result, activity, own, follow_up)
            continue
        annotation, of_activity = as_annotation(name, values), own[own["test"] == "activity"]
        described: dict[str, Any] = {"name": name, "colours": annotation.colours}
        # Stages and grades are groups, and are tested as a trend too.
        trend = _effects(result, of_activity[of_activity["level"] == ""])
        links = {"order": _of_orders(result, own[(own["test"] != "activity") & (own["q"] <= ALPHA)]), **trend}
        if annotation.levels is not None:
            levels, codes = list(annotation.levels), np.nan_to_num(annotation.values, nan=-1).astype(int)
            counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:].tolist()
            described |= {"levels": levels, "codes": codes[kept].tolist(), "counts": counts}
            links |= _by_group(activity, codes, len(levels))
            links["levelQ"] = _by_level(result, of_activity, levels)
        else:
            described["numbers"] = rounded([float(f"{each:.7g}") for each in annotation.values[kept]], None)
            links["strength"] = [(each or 0) ** 2 for each in trend["effect"]]
        yield described, links | {"q": rounded(own.groupby("bicluster")["q"].min().reindex(result.ids), None)}


def _by_level(result: Biclusters, tests: pd.DataFrame, levels: list[str]) -> list[Any]:
    table = tests.pivot(index="bicluster", columns="level", values="q").reindex(result.ids, columns=levels)
    # With two levels, one test serves both.
    return rounded(np.column_stack([table.min(axis=1)] * 2) if len(levels) == 2 else table, None)


def _to_survival(result: Biclusters, activity: Array, tests: pd.DataFrame, follow_up: FollowUp) -> Links:
    curves = [
        [_curve(arm) for arm in arms(levels, kind, follow_up) if len(arm.times)]
        for levels, kind in zip(activity, result.kinds, strict=True)
    ]
    # Kent and O'Quigley's share of explained variation, for a hazard ratio per SD.
    variance = np.log(tests.set_index("bicluster")["effect"].reindex(result.ids).clip(1e-9, 1e9)) ** 2
    strength = rounded((variance / (variance + np.pi**2 / 6)).fillna(0), 4)
    effects = _effects(result, tests)
    return effects | {
        "q": effects["effectQ"],
        "strength": strength,
        "curves": curves,
        "order": [[]] * len(result),
    }


def _effects(result: Biclusters, tests: pd.DataFrame) -> Links:
    lines = tests.set_index("bicluster").reindex(result.ids)
    return {"effectQ": rounded(lines["q"], None), "effect": rounded(lines["effect"], 3)}


def _curve(arm: Arm) -> dict[str, Any]:
    curve = arm.survival()
    times, survival = np.append(0, curve.quantiles), np.append(1, curve.probabilities).round(3)
    steps = np.append(np.flatnonzero(np.diff(survival, prepend=2)), len(times) - 1)
    return {
        "name": arm.name,
        "size": len(arm.times),
        "times": rounded(times[steps], 3),
        "survival": rounded(survival[steps], 3),
    }


def _of_orders(result: Biclusters, passed: pd.DataFrame) -> list[list[dict[str, Any]]]:
    """What an order's own samples have in common, and what changes along it."""
    found: dict[int, list[dict[str, Any]]] = {key: [] for key in result.ids.tolist()}
    for line in passed.itertuples():
        if line.test == "membership":
            text = f"{line.n_level} of its {line.n_samples} samples are {line.level}"
            text = text if line.level else f"{line.direction} in its samples"
        else:
            text = f"{line.level} comes {line.direction} in" if line.level else f"{line.direction} along"
            text += " its order"
        found[line.bicluster].append({"text": text, "q": line.q})
    return list(found.values())


def _by_group(activity: Array, codes: Array, n_levels: int) -> Links:
    """Each group's mean, and how far it lies from the rest in pooled SDs, which is Cohen's d."""
    labelled = np.flatnonzero(codes >= 0)
    member = sparse.csr_array((np.ones(len(labelled)), (labelled, codes[labelled])), (len(codes), n_levels))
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

"""Says what was done to a matrix, in one line for people and in full for the result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.effects import Correction
from dbicl.prepare.options import Preparation
from dbicl.prepare.recipe import Recipe

UNTOUCHED = "values used as given"


def record_of(
    recipe: Recipe, preparation: Preparation, names: list[str], set_aside: Array, n_features: int
) -> dict[str, Any]:
    """``names`` and ``set_aside`` have an entry for each modality."""
    modalities, steps = [], []
    for name, correction, n_rows in zip(names, recipe.corrections, set_aside.tolist(), strict=True):
        modalities.append({"name": name, "rows_set_aside": n_rows, **_facts(correction)})
        if done := _phrases(correction, n_rows):
            steps.append(f"{name}: {', '.join(done)}" if len(names) > 1 else ", ".join(done))
    if recipe.groups is None and set_aside.sum() > 0.8 * n_features:
        steps[-1] += " (for single cells, pool them with groups)"
    if recipe.batches is not None:
        steps.append(f"means of {recipe.batches.max() + 1} batches removed")
    if recipe.groups is not None:
        steps.append(f"{len(recipe.groups):,} samples averaged into {recipe.groups.max() + 1} conditions")
    return {
        "summary": "; ".join(steps) or UNTOUCHED,
        "column_effects": preparation.column_effects,
        "min_count": preparation.min_count,
        "batch": _classes(preparation.batch, recipe.batches),
        "groups": _classes(preparation.groups, recipe.groups),
        "modalities": modalities,
    }


def _facts(correction: Correction) -> dict[str, Any]:
    facts: dict[str, Any] = {"scale": correction.scale, "counts": correction.counts}
    if correction.offsets is not None:
        if correction.scale == "multiplicative":
            facts["size_factors"] = np.exp(correction.offsets).tolist()
        else:
            facts["offsets"] = correction.offsets.tolist()
    if correction.logged is not None:
        facts["log_base"] = correction.logged
    if correction.levels is not None:
        facts["levels"] = correction.levels.tolist()
    if correction.constant is not None:
        facts["constant_samples"] = correction.constant.tolist()
    return facts


def correction_of(facts: Mapping[str, Any]) -> Correction:
    """As recorded for one modality."""
    arrays = {key: np.asarray(value) for key, value in facts.items() if isinstance(value, list)}
    offsets = np.log(arrays["size_factors"]) if "size_factors" in arrays else arrays.get("offsets")
    return Correction(
        facts["scale"],
        facts["counts"],
        offsets,
        arrays.get("levels"),
        constant=arrays.get("constant_samples"),
        logged=facts.get("log_base"),
    )


def _phrases(correction: Correction, n_set_aside: int) -> list[str]:
    phrases = [] if correction.logged is None else ["logs of counts undone"]
    if correction.offsets is not None:
        low, high = correction.offsets.min(), correction.offsets.max()
        if correction.scale == "multiplicative":
            what = "counts" if correction.counts else "columns"
            phrases.append(f"{what} divided by size factors ({np.exp(low):.2f} to {np.exp(high):.2f})")
        else:
            where = " on the logit scale" if correction.scale == "proportions" else ""
            where += "" if correction.levels is None else " by row level"
            phrases.append(f"column offsets subtracted{where} ({low:.2g} to {high:.2g})")
    if correction.constant is not None:
        phrases.append(f"{len(correction.constant):,} constant samples left out")
    if n_set_aside:
        faint = correction.counts or correction.single_read is not None
        phrases.append(f"{n_set_aside:,} {'faint' if faint else 'mostly tied'} rows set aside")
    return phrases


def _classes(annotation: Any, classes: Array | None) -> Any:
    """The annotation's name where it has one, and otherwise each sample's class."""
    return annotation if classes is None or isinstance(annotation, str) else classes.tolist()

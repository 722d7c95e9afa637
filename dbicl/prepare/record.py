"""Says what was done to a matrix, in one line for people and in full for the result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dbicl.model.arrays import Array
from dbicl.prepare.censoring import Censoring
from dbicl.prepare.correction import Correction
from dbicl.prepare.limits import Limit
from dbicl.prepare.offsets import Curves
from dbicl.prepare.options import Preparation
from dbicl.prepare.recipe import Recipe

UNTOUCHED = "values used as given"


def record_of(recipe: Recipe, preparation: Preparation, names: list[str], set_aside: Array) -> dict[str, Any]:
    """``names`` and ``set_aside`` have an entry for each modality."""
    modalities, steps = [], []
    for name, correction, n_rows in zip(names, recipe.corrections, set_aside.tolist(), strict=True):
        modalities.append({"name": name, "rows_set_aside": n_rows, **_facts(correction)})
        if done := _phrases(correction, n_rows):
            steps.append(f"{name}: {', '.join(done)}" if len(names) > 1 else ", ".join(done))
    classes, design = recipe.batches or (None, None)
    if classes is not None:
        spared = "" if design is None else ", sparing what is protected"
        steps.append(f"means of {classes.max() + 1} batches removed{spared}")
    if recipe.groups is not None:
        steps.append(f"{len(recipe.groups):,} samples averaged into {recipe.groups.max() + 1} conditions")
    return {
        "summary": "; ".join(steps) or UNTOUCHED,
        "column_effects": preparation.column_effects,
        "min_count": preparation.min_count,
        "batch": _classes(preparation.batch, classes),
        "protect": None if design is None else design.tolist(),
        "groups": _classes(preparation.groups, recipe.groups),
        "modalities": modalities,
    }


def _facts(correction: Correction) -> dict[str, Any]:
    limits, imputed = correction.censoring
    facts: dict[str, Any] = {
        "log_base": correction.logged,
        "step": correction.step,
        "standardised": correction.standardised,
        "normalised": correction.normalised,
        "constant_samples": list(correction.constant),
        "repeated_samples": [list(pair) for pair in correction.copies],
        "limits": [vars(each) | {"profile": _listed(each.profile)} for each in limits],
        "imputed": None if imputed is None else _listed(imputed),
    }
    if correction.curves is not None:
        offsets, knots, _ = correction.curves
        if knots is not None:
            facts |= {"offsets": offsets.tolist(), "levels": knots.tolist()}
        elif correction.scale == "multiplicative":
            facts["size_factors"] = np.exp(offsets[0]).tolist()
        else:
            facts["offsets"] = offsets[0].tolist()
    given = {key: value for key, value in facts.items() if value}
    return {"scale": correction.scale, "counts": correction.counts, **given}


def correction_of(facts: Mapping[str, Any]) -> Correction:
    """As recorded for one modality."""
    arrays = {key: np.array(facts[key], float) for key in ("offsets", "levels", "imputed") if key in facts}
    offsets = np.log(facts["size_factors"]) if "size_factors" in facts else arrays.get("offsets")
    limits = [
        Limit(**each | {"profile": np.array(each["profile"], float)}) for each in facts.get("limits", ())
    ]
    return Correction(
        facts["scale"],
        facts["counts"],
        None if offsets is None else Curves(np.atleast_2d(offsets), arrays.get("levels")),
        Censoring(tuple(limits), arrays.get("imputed")),
        facts.get("step"),
        facts.get("log_base"),
        tuple(facts.get("constant_samples", ())),
        tuple(map(tuple, facts.get("repeated_samples", ()))),
        facts.get("standardised", False),
        facts.get("normalised", False),
    )


def _listed(values: Array) -> list[float | None]:
    """JSON has no NaN."""
    return [None if np.isnan(each) else each for each in values.tolist()]


def _phrases(correction: Correction, n_set_aside: int) -> list[str]:
    phrases = [] if correction.logged is None else ["logs of counts undone"]
    if correction.curves is not None:
        offsets, knots, _ = correction.curves
        low, high = offsets.min(), offsets.max()
        where = "" if knots is None else " by row level"
        if correction.scale == "multiplicative":
            what = "counts" if correction.counts else "columns"
            phrases.append(f"{what} divided by size factors{where} ({np.exp(low):.2f} to {np.exp(high):.2f})")
        else:
            scale = " on the logit scale" if correction.scale == "proportions" else ""
            phrases.append(f"column offsets subtracted{scale}{where} ({low:.2g} to {high:.2g})")
    for limit in correction.censoring.limits:
        end = "lower" if limit.sign > 0 else "upper"
        verb = (
            "near the {} detection limit count as ties in the test"
            if limit.clearance
            else "at the {} detection limit tied"
        )
        phrases.append(f"values {verb.format(end)}")
    if correction.censoring.imputed is not None:
        phrases.append("values that were filled in for missing ones are ignored")
    if correction.constant:
        phrases.append(f"{len(correction.constant):,} constant or off-scale samples left out")
    if correction.copies:
        phrases.append(f"{len(correction.copies):,} repeated samples left out")
    if n_set_aside:
        phrases.append(f"{n_set_aside:,} faint rows set aside")
    return phrases


def _classes(annotation: Any, classes: Array | None) -> Any:
    """The annotation's name where it has one, and otherwise each sample's class."""
    return annotation if classes is None or isinstance(annotation, str) else classes.tolist()

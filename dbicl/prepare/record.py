"""Says what was done to a matrix, in one line and in full, and does the same again from that record."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.model.display import counted
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY
from dbicl.prepare.batches import Batches
from dbicl.prepare.correction import Correction
from dbicl.prepare.limits import Limit
from dbicl.prepare.offsets import Curves
from dbicl.prepare.options import Preparation, sample_classes
from dbicl.prepare.recipe import Recipe, correct

UNTOUCHED = "values used as given"
_ARRAYS = "offsets", "levels", "imputed", "dimmest_seen"
_ALWAYS = "counts", "log_offset", "missing_code"


def record_of(recipe: Recipe, preparation: Preparation, names: list[str], set_aside: Array) -> dict[str, Any]:
    """``names`` and ``set_aside`` have an entry for each modality."""
    modalities, steps = [], []
    for name, correction, n_rows in zip(names, recipe.corrections, set_aside.tolist(), strict=True):
        modalities.append({"name": name, "rows_set_aside": n_rows, **_facts(correction)})
        if done := ", ".join(_phrases(correction, n_rows)):
            steps.append(f"{name}: {done}" if len(names) > 1 else done)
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
        "batch": preparation.batch if isinstance(preparation.batch, str) else _as_json(classes),
        "protect": _as_json(design),
        "groups": preparation.groups if isinstance(preparation.groups, str) else _as_json(recipe.groups),
        "modalities": modalities,
    }


def prepared_rows(record: Mapping[str, Any], axes: xr.Dataset, rows: Array, values: Array) -> Array:
    """``values`` holds every sample of ``rows``. Samples are not pooled, and no row is set aside."""
    prepared = np.array(values, float)
    classes, design = sample_classes("batch", record["batch"], axes), record.get("protect")
    batches = None if classes is None else Batches(classes, None if design is None else np.array(design))
    modality = annotations(axes, FEATURE).get(MODALITY)
    for facts in record["modalities"]:
        own = np.arange(len(rows))
        own = own if modality is None else own[modality[rows].astype(str) == facts["name"]]
        if len(own):
            correction = _correction_of(facts)
            prepared[own] = correct(correction.measured(prepared[own]), correction, batches)
            for copy, original in correction.repeated_samples:
                prepared[own, copy] = prepared[own, original]
    return prepared


def _correction_of(facts: Mapping[str, Any]) -> Correction:
    """As recorded for one modality."""
    arrays = {key: np.array(facts[key], float) for key in _ARRAYS if key in facts}
    offsets = np.log(facts["size_factors"]) if "size_factors" in facts else arrays.get("offsets")
    limits = (each | {"profile": np.array(each["profile"], float)} for each in facts.get("limits", ()))
    rebuilt = {
        "curves": None if offsets is None else Curves(np.atleast_2d(offsets), arrays.get("levels")),
        "limits": tuple(Limit(**each) for each in limits),
    }
    recorded = {**facts, **arrays, **rebuilt}
    return Correction(
        **{each.name: recorded[each.name] for each in fields(Correction) if each.name in recorded}
    )


def _facts(correction: Correction) -> dict[str, Any]:
    facts = asdict(correction)
    offsets, knots, _ = facts.pop("curves") or (None, None, None)
    if knots is not None:
        facts |= {"offsets": offsets, "levels": knots}
    elif offsets is not None:
        divides = correction.scale == "multiplicative"
        facts |= {"size_factors": np.exp(offsets[0])} if divides else {"offsets": offsets[0]}
    return {key: value for key, value in _as_json(facts).items() if value or key in _ALWAYS}


def _as_json(value: Any) -> Any:
    """JSON has no arrays, no tuples and no NaN."""
    if isinstance(value, np.ndarray):
        return np.where(np.isnan(value), np.array(None), value).tolist()
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    return [_as_json(each) for each in value] if isinstance(value, tuple) else value


def _phrases(correction: Correction, n_set_aside: int) -> list[str]:
    phrases = [] if correction.log_base is None else ["logs of counts undone"]
    if correction.curves is not None:
        offsets, knots, _ = correction.curves
        low, high, where = offsets.min(), offsets.max(), "" if knots is None else " by row level"
        if correction.scale == "multiplicative":
            what = "counts" if correction.counts else "columns"
            phrases.append(f"{what} divided by size factors{where} ({np.exp(low):.2f} to {np.exp(high):.2f})")
        else:
            scale = " on the logit scale" if correction.scale == "proportions" else ""
            phrases.append(f"column offsets subtracted{scale}{where} ({low:.2g} to {high:.2g})")
    for limit in correction.limits:
        end = "the detection limit" if limit.sign > 0 else "the upper limit"
        phrases.append(
            f"{limit.share:.0%} of values lie too near {end} to be evidence"
            if limit.clearance
            else f"values at {end} tied"
        )
    if correction.missing_code is not None:
        phrases.append(f"{correction.missing_code:g} taken to mean missing")
    if correction.imputed is not None:
        phrases.append("imputed values taken as missing")
    failed = 0 if correction.dimmest_seen is None else np.isfinite(correction.dimmest_seen).sum()
    left_out = [
        (failed, "very shallow sample", "taken as missing in dim rows"),
        (len(correction.constant_samples), "constant or off-scale sample", "left out"),
        (len(correction.repeated_samples), "repeated sample", "left out"),
        (n_set_aside, "faint row", "set aside"),
    ]
    return phrases + [f"{counted(int(number), what)} {fate}" for number, what, fate in left_out if number]

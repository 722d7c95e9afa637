"""What the page's scripts know of genes, samples and modules, as JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.model import display, matching
from dbicl.model.arrays import Array
from dbicl.model.biclusters import Bicluster, Biclusters
from dbicl.model.counterparts import NO_NAME
from dbicl.model.gene_sets import GeneSets
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SYMBOL
from dbicl.model.on_off import is_on
from dbicl.plot.cohort import short_names
from dbicl.plot.colours import Annotation, Groups
from dbicl.plot.panel import alike_together, evenly, is_programme

_MODULES_TO_ARRANGE_BY = 50
_MOST_ACTIVITIES = 1_200_000
_FEWEST_SAMPLES, _MOST_SAMPLES = 1000, 10_000


def rounded(numbers: Any, digits: int | None = 2) -> list[Any]:
    """JSON has no NaN or infinity, so those become None."""
    numbers = np.asarray(numbers, float)
    cells = (numbers if digits is None else numbers.round(digits)).astype(object)
    cells[~np.isfinite(numbers)] = None
    return list(cells.tolist())


def kept_samples(result: Biclusters, activity: Array) -> Array:
    """The samples that the page has room for: all, or each module's highest and then a random draw."""
    n_samples = result.matrix_shape[1]
    room = int(np.clip(_MOST_ACTIVITIES // max(1, len(result)), _FEWEST_SAMPLES, _MOST_SAMPLES))
    if n_samples <= room:
        return np.arange(n_samples)
    # A random draw alone could hold no sample of a rare state, or of a short order.
    each = max(1, room // (4 * max(1, len(result))))
    own = [
        np.argsort(-levels)[:each] if is_programme(one) else one.cols[evenly(len(one.cols), each)]
        for one, levels in zip(result, activity, strict=True)
    ]
    return np.sort(pd.unique(np.concatenate([*own, np.random.default_rng(0).permutation(n_samples)]))[:room])


def genes_of(axes: xr.Dataset) -> dict[str, Any]:
    """All that were measured, so that a search can tell those from the genes that are in no module."""
    known = matching.annotations(axes, FEATURE)
    assays = Groups.of(MODALITY, known[MODALITY]) if MODALITY in known else None
    symbols = None
    if SYMBOL in known:
        texts = pd.Series(known[SYMBOL]).astype(str)
        symbols = texts.where(matching.is_known(known[SYMBOL]) & ~texts.isin(NO_NAME), "").tolist()
    return {
        "ids": [str(label) for label in axes[FEATURE].values.tolist()],
        "symbols": symbols,
        "assays": assays.levels if assays else [],
        "assayOf": assays and assays.codes.tolist(),
        "setAside": [],
    }


def samples_of(
    axes: xr.Dataset, kept: Array, annotations: Sequence[Annotation], activity: Array
) -> dict[str, Any]:
    drawn = evenly(len(kept), _FEWEST_SAMPLES)
    labels = [str(label) for label in axes[SAMPLE].values[kept].tolist()]
    names, telling = [each.name for each in annotations], matching.telling_annotation(axes)
    return {
        "labels": labels,
        "shortLabels": short_names(labels, 24),
        "alike": drawn[alike_together(activity[:_MODULES_TO_ARRANGE_BY, kept[drawn]].T)].tolist(),
        "total": axes.sizes[SAMPLE],
        "namedBy": names.index(telling) if telling in names else None,
    }


def annotation_of(annotation: Annotation, kept: Array) -> dict[str, Any]:
    common = {"name": annotation.name, "colours": annotation.colours}
    if isinstance(annotation, Groups):
        counts = np.bincount(annotation.codes + 1, minlength=len(annotation.levels) + 1)[1:].tolist()
        return common | {
            "levels": annotation.levels,
            "codes": annotation.codes[kept].tolist(),
            "counts": counts,
        }
    numbers = annotation.numbers[kept].tolist()
    return common | {"numbers": [None if np.isnan(each) else float(f"{each:.7g}") for each in numbers]}


def sets_of(sets: GeneSets) -> dict[str, Any]:
    titles = [display.term_name(*each) for each in zip(sets.names, sets.descriptions, strict=True)]
    return {"names": [str(name) for name in sets.names], "titles": titles}


def terms_of(enrichment: pd.DataFrame, sets: GeneSets) -> dict[int, list[dict[str, Any]]]:
    """By id, the best first."""
    place_of = {str(name): place for place, name in enumerate(sets.names)}
    table = enrichment.assign(
        set=enrichment["term"].map(place_of),
        size=enrichment["set_size"],
        fold=enrichment["fold"].round(1),
        log10p=enrichment["log10_p"].round(2),
    )
    terms: dict[int, list[dict[str, Any]]] = {}
    records = table[["set", "overlap", "size", "fold", "q", "log10p", "genes"]].to_dict("records")
    for key, record in zip(table["bicluster"].tolist(), records, strict=True):
        terms.setdefault(key, []).append(record)
    return terms


def module_of(bicluster: Bicluster, activity: Array, kept: Array, more: Mapping[str, Any]) -> dict[str, Any]:
    """Members come firmest first. Samples are known by their place in ``kept``."""
    firmest, on, order = bicluster.by_weight, is_on(activity), None
    if not is_programme(bicluster):
        held = np.isin(bicluster.cols, kept)
        order = {
            "cols": np.searchsorted(kept, bicluster.cols[held]).tolist(),
            "levels": bicluster.levels[held].tolist(),
            "signs": bicluster.col_signs[held].tolist(),
        }
    return {
        "id": bicluster.id,
        "kind": bicluster.kind,
        "p": display.p_text(bicluster.log10_p),
        "log10p": rounded([np.maximum(bicluster.log10_p, -1e300)])[0],
        "tolerance": rounded([bicluster.tolerance], 3)[0],
        "rows": bicluster.rows[firmest].tolist(),
        "signs": bicluster.signs[firmest].tolist(),
        "weights": rounded(bicluster.weights[firmest], 3),
        "activity": rounded(activity[kept]),
        "on": np.flatnonzero(on[kept]).tolist(),
        "nOn": int(on.sum()),
        "nCols": len(bicluster.cols),
        "order": order,
        **more,
    }

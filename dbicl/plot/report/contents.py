"""What the page's scripts know of genes, samples and modules, as JSON values."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.traits import categories
from dbicl.model import display, matching
from dbicl.model.arrays import Array, evenly
from dbicl.model.features import NO_NAME
from dbicl.model.gene_sets import GeneSets
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SYMBOL
from dbicl.model.on_off import is_on
from dbicl.plot.panel import alike_together
from dbicl.result.bicluster import Bicluster
from dbicl.result.biclusters import Biclusters

ALPHA = 0.05
Links: TypeAlias = dict[str, list[Any]]
"""How the modules go with one annotation: each list has an entry for each module."""

_MODULES_TO_ARRANGE_BY = 50
_MOST_PICKED = 20
_MOST_ACTIVITIES = 1_000_000
_FEWEST_SAMPLES, _MOST_SAMPLES = 1000, 10_000


def rounded(numbers: Any, digits: int | None = 2) -> list[Any]:
    """JSON has no NaN or infinity, so those become None."""
    numbers = np.asarray(numbers, float)
    cells = (numbers if digits is None else numbers.round(digits)).astype(object)
    cells[~np.isfinite(numbers)] = None
    return list(cells.tolist())


class Contents:
    """Genes, samples, annotations and sets are known by their positions in ``data``."""

    def __init__(self, result: Biclusters) -> None:
        unknown = np.broadcast_to(np.nan, (len(result), result.matrix_shape[1]))
        self.activity = unknown if result.sample_activity is None else result.sample_activity
        self.kept, picked = _kept_samples(result, self.activity)
        self.modules = [_module(*each, self.kept) for each in zip(result, self.activity, strict=True)]
        self.cells: dict[int, Array] = {}
        self.data: dict[str, Any] = {
            "alpha": ALPHA,
            "genes": _genes(result.axes, result.eligible),
            "samples": _samples(result.axes, self.kept, self.activity) | {"picked": picked.tolist()},
            "annotations": [],
            "sets": None,
            "modules": self.modules,
        }

    def add_gene_sets(self, sets: GeneSets, enrichment: pd.DataFrame) -> None:
        """All sets are named, so that a search can tell one that is enriched nowhere."""
        names = [str(name) for name in sets.names]
        titles = [display.term_name(*each) for each in zip(names, sets.descriptions, strict=True)]
        self.data["sets"] = {"names": names, "titles": titles}
        terms = enrichment[["overlap", "q", "genes"]].assign(
            set=enrichment["term"].map({name: place for place, name in enumerate(names)}),
            size=enrichment["set_size"],
            fold=enrichment["fold"].round(1),
            log10p=enrichment["log10_p"].round(2),
        )
        by_id = {module["id"]: module for module in self.modules}
        for key, term in zip(enrichment["bicluster"].tolist(), terms.to_dict("records"), strict=True):
            by_id[key]["terms"].append(term)

    def add_annotations(self, annotations: Iterable[tuple[dict[str, Any], Links]]) -> None:
        for place, (annotation, links) in enumerate(annotations):
            self.data["annotations"].append(annotation)
            for module, *values in zip(self.modules, *links.values(), strict=True):
                module["links"].append({"annotation": place, **dict(zip(links, values, strict=True))})

    def add_heatmaps(self, heatmaps: Iterable[tuple[dict[str, Any], Array]]) -> None:
        """For the first modules."""
        for module, (layout, cells) in zip(self.modules, heatmaps, strict=False):
            module["heatmap"], self.cells[module["id"]] = layout, cells


def _kept_samples(result: Biclusters, activity: Array) -> tuple[Array, Array]:
    """The samples that the page has room for, and the places among them of those not drawn at random."""
    n_samples = result.matrix_shape[1]
    room = int(np.clip(_MOST_ACTIVITIES // max(1, len(result)), _FEWEST_SAMPLES, _MOST_SAMPLES))
    if n_samples <= room:
        return np.arange(n_samples), np.arange(0)
    # A random draw alone could hold no sample of a rare state, or of a short order.
    each = int(np.clip(room // (4 * max(1, len(result))), 1, _MOST_PICKED))
    own = [
        one.cols[evenly(len(one.cols), each)] if one.is_order else np.argsort(-levels)[:each]
        for one, levels in zip(result, activity, strict=True)
    ]
    drawn = np.random.default_rng(0).permutation(n_samples)[:room]
    kept = np.unique(np.concatenate([drawn, *own]))
    return kept, np.flatnonzero(~np.isin(kept, drawn))


def _genes(axes: xr.Dataset, eligible: Array | None) -> dict[str, Any]:
    """All that were measured, so that a search can tell those from the genes that are in no module."""
    known = matching.annotations(axes, FEATURE)
    codes, assays = categories(known[MODALITY]) if MODALITY in known else (None, ())
    symbols = None
    if SYMBOL in known:
        texts = pd.Series(known[SYMBOL]).astype(str)
        symbols = texts.where(matching.is_known(known[SYMBOL]) & ~texts.isin(NO_NAME), "").tolist()
    return {
        "ids": [str(label) for label in axes[FEATURE].values.tolist()],
        "symbols": symbols,
        "assays": assays,
        "assayOf": None if codes is None else codes.tolist(),
        "setAside": [] if eligible is None else np.flatnonzero(~eligible).tolist(),
    }


def _samples(axes: xr.Dataset, kept: Array, activity: Array) -> dict[str, Any]:
    labels = [str(label) for label in axes[SAMPLE].values[kept].tolist()]
    drawn = evenly(len(kept), _FEWEST_SAMPLES)
    # Such as GEO's titles, or patients' ids: no test uses them, but people search for them.
    groups = matching.sample_annotations(axes, None)
    aliases = [
        np.where(matching.is_known(values), values, "")
        for name, values in matching.annotations(axes, SAMPLE).items()
        if name not in groups and values.dtype.kind in "OU"
    ]
    return {
        "labels": labels,
        "shortLabels": display.short_names(labels, 24),
        "alike": drawn[alike_together(activity[:_MODULES_TO_ARRANGE_BY, kept[drawn]].T)].tolist(),
        "aliases": [[str(each) for each in values[kept].tolist()] for values in aliases],
        "total": axes.sizes[SAMPLE],
        "namedBy": matching.naming_annotation(axes),
    }


def _module(bicluster: Bicluster, activity: Array, kept: Array) -> dict[str, Any]:
    """Members come heaviest first. Samples are known by their place in ``kept``."""
    heaviest, on, order = bicluster.by_weight, is_on(activity), None
    if bicluster.is_order:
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
        "tolerance": rounded([bicluster.tolerance], 3)[0] if bicluster.is_order else None,
        "rows": bicluster.rows[heaviest].tolist(),
        "signs": bicluster.signs[heaviest].tolist(),
        "weights": rounded(bicluster.weights[heaviest], 3),
        "activity": rounded(activity[kept]),
        "on": np.flatnonzero(on[kept]).tolist(),
        "nOn": int(on.sum()),
        "nCols": len(bicluster.cols),
        "order": order,
        "terms": [],
        "links": [],
        "heatmap": None,
    }

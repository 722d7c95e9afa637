"""Plain sentences on what may mislead, and on why a result is empty or thin."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from dbicl.model.candidate import Candidate
from dbicl.model.matching import is_known, sample_annotations
from dbicl.model.ranks import Ranks
from dbicl.prepare.batches import Batches, batches_of
from dbicl.prepare.options import Preparation, terms_of
from dbicl.prepare.pipeline import Prepared

THIN = 3
"""A result of fewer biclusters is explained too."""
_CONFOUNDED = 0.3
"""The share of an annotation's variation, beyond chance, that must lie between batches to be mentioned."""
_FEW_COLUMNS = 6


def confounding(preparation: Preparation, axes: xr.Dataset) -> list[str]:
    """For each sample annotation that removing the batches would take away, in part or whole."""
    batches = batches_of(preparation, axes)
    if batches is None:
        return []
    notes = []
    for name, values in sample_annotations(axes, None).items():
        known = is_known(values)
        among = Batches(np.unique(batches.classes[known], return_inverse=True)[1])
        terms = terms_of(values[known].astype(object))
        protected = batches.design is not None and np.allclose(
            terms,
            (design := np.c_[batches.design[known], np.ones(known.sum())])
            @ np.linalg.lstsq(design, terms)[0],
        )
        if protected or not among.freedom:
            continue
        inside = among.inside_share(terms)
        is_batch = inside < 1e-9 and len(set(values[known])) == among.classes.max() + 1
        if inside < 1e-9 and not (is_batch and name == preparation.batch):
            notes.append(
                f'"{name}" is the same within each batch, so removing batch removes all of its effect.'
            )
        elif not is_batch and 1 - inside / among.freedom > _CONFOUNDED:
            notes.append(
                f'batch is confounded with "{name}": {1 - inside:.0%} of its variation lies between '
                f'batches, and goes with them. To keep it, pass protect="{name}" (--protect).'
            )
    return notes


def explanations(prepared: Prepared, found: Sequence[Candidate]) -> list[str]:
    notes = []
    if found and (n_gapped := prepared.record["rows_with_gaps"]):
        notes.append(
            f"About {n_gapped:,} rows are exactly 0 in some samples and far above it in the others, and "
            "count as switched off there. If 0 means unmeasured, read the matrix with na_values=0 "
            "(--na-value 0)."
        )
    if len(found) < THIN:
        notes += _rows_lost(prepared)
    if not found:
        notes += _too_small(prepared) + _shared_order(prepared)
    return notes


def _rows_lost(prepared: Prepared) -> list[str]:
    n_rows, n_usable = prepared.shape[0], int(prepared.usable.sum())
    n_faint = sum(each["rows_set_aside"] for each in prepared.record["modalities"] if each["counts"])
    notes = []
    if 2 * n_faint > n_rows:
        notes.append(
            f"{n_faint:,} of {n_rows:,} rows were set aside, because they have so few counts that sequencing "
            "depth would decide their order. min_count=0 keeps them."
        )
    if 2 * (n_rows - n_faint - n_usable) > n_rows and not prepared.is_toy:
        notes.append(
            f"{n_rows - n_faint - n_usable:,} of {n_rows:,} rows have no order to compare: they are missing, "
            "constant, or at the detection limit throughout."
        )
    if not prepared.is_toy and (most := max(prepared.ranks.gather(_most_copies))) >= 5:
        some = "At least " * (len(prepared.ranks) > 1)
        notes.append(f"{some}{most:,} rows are copies of one row, and copies count as one observation.")
    return notes


def _most_copies(ranks: Ranks) -> int:
    # Rows of a few levels are often equal by chance.
    detailed = 4 * ranks.tied_pairs < ranks.present * (ranks.present - 1.0)
    return int(np.unique(ranks.digest[detailed], return_counts=True)[1].max(initial=0))


def _too_small(prepared: Prepared) -> list[str]:
    """By the main terms of the significance test, for rows in exact order along every column."""
    n_rows, n_cols = int(prepared.usable.sum()), prepared.shape[1]
    if not n_rows or (n_cols > _FEW_COLUMNS and n_rows > 30):
        return []
    batches, orders = prepared.recipe.batches, math.lgamma(n_cols + 1)
    sizes = np.unique(np.geomspace(1, n_rows, 200).round())
    evidence = sizes * orders * (1.0 if batches is None else batches.freedom)
    cost = sizes * (1 + np.log(n_rows / sizes)) + orders + 2 * np.log(sizes * n_cols + 1) + math.log(4800)
    enough = sizes[evidence > cost]
    if prepared.recipe.groups is None:
        cause, cure = f"The matrix has {n_cols} samples and {n_rows:,} rows that vary", ""
    else:
        cause = f"groups leaves {n_cols} conditions"
        cure = " Leave out groups, so that each replicate counts." * (n_cols <= _FEW_COLUMNS)
    if not len(enough):
        return [f"{cause}, too few for any order to be significant.{cure}"]
    needed = f"about {enough[0]:,.0f} rows in one exact order, without ties"
    return [f"{cause}, so it takes {needed}, to be significant.{cure}"]


def _shared_order(prepared: Prepared) -> list[str]:
    removed = any(each.curves is not None and not each.counts for each in prepared.recipe.corrections)
    if prepared.record["column_effects"] != "auto" or not (removed or np.abs(prepared.bias).mean() > 0.3):
        return []
    return [
        "What nearly all rows share was taken for a technical difference between samples. If it is biology, "
        'pass column_effects="keep".'
    ]

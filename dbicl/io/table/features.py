"""Leaves out the rows of a table that are not features, and says so."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from dbicl.io.labels import as_text
from dbicl.io.reading import notice, some_of
from dbicl.io.rows import Block, Stream
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_TALLY = (
    r"^(?:(?:__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)$"  # HTSeq
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)$"  # STAR
    r"|UN(?:MAPPED|INTEGRATED|GROUPED)(?:$|\|)"  # HUMAnN
    r"|REV__|CON__|contam_sp)"  # Decoys and contaminants of MaxQuant and FragPipe
)
_FLAGS = ["Reverse", "Contaminant", "Potential contaminant", "Potential.contaminant"]
"""MaxQuant marks those rows with a plus, whichever column labels them."""
_FOOTER = re.compile(r"((grand )?totals?|sum):?|(\w+ )?LOD|missing data freq\.?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\S+( \S+){4}|\S+ .*\.$|[*†‡]|(notes?|source):", re.IGNORECASE)
_INTENSITY = re.compile(r"intensity|lfq|ibaq", re.IGNORECASE)


def feature_stream(place: str, samples: pd.DataFrame, blocks: Iterable[Block]) -> Stream:
    is_intensity = all(_INTENSITY.search(str(label)) for label in samples.index)
    return Stream(place, samples, _with_zeros_judged(place, _features(place, blocks), is_intensity))


def _features(place: str, blocks: Iterable[Block]) -> Iterator[Block]:
    held, left_out = None, []

    def without(block: Block, is_left_out: Array) -> Block:
        left_out.extend(block.features.index[is_left_out])
        kept = ~is_left_out if is_left_out.any() else slice(None)
        return Block(block.values[kept], block.features[kept], block.done)

    for block in blocks:
        if pd.api.types.is_string_dtype(labels := block.features.index):
            block = without(block, np.asarray(labels.str.contains(_TALLY, na=False), bool))
        if held is None and list(block.features.index[:1]) in (["UNKNOWN"], ["UNCLASSIFIED"]):  # MetaPhlAn
            block = without(block, np.arange(len(block.values)) == 0)
        for flag in block.features.columns.intersection(_FLAGS):
            block = without(block, as_text(block.features[flag]) == "+")
        if held and len(block.values):
            yield held
        held = block if len(block.values) else held
    if held:
        n_rows = len(held.values)
        while n_rows and _is_footer(str(held.features.index[n_rows - 1]), held.values[n_rows - 1]):
            n_rows -= 1
        held = without(held, np.arange(len(held.values)) >= n_rows)
    if held is None:
        raise InputError(f"{place} is empty: it has no rows.")
    if left_out:
        notice(
            f"{place}: left out as totals, decoys or notes, not features: the rows {some_of(left_out, 6)}."
        )
    yield held


def _is_footer(label: str, values: Array) -> bool:
    return bool(_FOOTER.fullmatch(label) or (_FOOTNOTE.match(label) and np.isnan(values).all()))


def _with_zeros_judged(place: str, blocks: Iterator[Block], is_intensity: bool) -> Iterator[Block]:
    """Mass spectrometry writes 0 for what it did not measure. Elsewhere a wide gap above 0 hints at that."""
    n_zeros = 0
    for number, block in enumerate(blocks):
        if is_intensity:
            n_zeros += int((block.values == 0).sum())
            block = block._replace(values=np.where(block.values == 0, np.nan, block.values))
        elif not number:
            first = block.values[: 1 + 10**5 // block.values.shape[1]]
            others = first[(first != 0) & ~np.isnan(first)]
            if len(others) > 100 and others.min() > 2 and (first == 0).mean() > 0.01:
                notice(
                    f"{place}: {(first == 0).mean():.0%} of the cells are 0, and the others begin at "
                    f"{others.min():g}. If 0 means not measured, pass --na-value 0, "
                    "or a bicluster may be only zeros."
                )
        yield block
    if n_zeros:
        notice(f"{place}: {n_zeros:,} intensities of 0 are read as missing.")

"""A table's rows as a matrix: without those that are no features, and with zeros judged."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbicl.io.labels import as_text
from dbicl.io.reading import notice, some_of
from dbicl.io.rows import Block, Matrix, Stream
from dbicl.io.table.long import pivoted
from dbicl.model.arrays import Array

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


def table_rows(stream: Stream) -> Matrix | Stream:
    """A table with one column of values may be a long one."""
    is_intensity = all(_INTENSITY.search(str(label)) for label in stream.samples.index)
    stream.blocks = _with_zeros_judged(stream.place, _features(stream.place, stream.blocks), is_intensity)
    return pivoted(stream.gathered()) if len(stream.samples) == 1 else stream


def _features(place: str, blocks: Iterable[Block]) -> Iterator[Block]:
    """Each block waits for the next, because only the last has a footer."""
    held, left_out = None, []

    def without(block: Block, is_left_out: Array) -> Block:
        left_out.extend(block.features.index[is_left_out])
        kept = ~is_left_out if is_left_out.any() else slice(None)
        return Block(block.values[kept], block.features[kept], block.done)

    for block in blocks:
        labels = block.features.index
        is_note = np.zeros(len(labels), bool)
        for flag in block.features.columns.intersection(_FLAGS):
            is_note |= as_text(block.features[flag]) == "+"
        if pd.api.types.is_string_dtype(labels):
            # Not by pandas's .str, whose reference cycle would keep each block's labels alive.
            is_note |= np.asarray(pc.match_substring_regex(pa.array(labels, pa.string()), _TALLY))
        is_note[0] |= held is None and labels[0] in ("UNKNOWN", "UNCLASSIFIED")  # MetaPhlAn
        if len((block := without(block, is_note)).values):
            yield from [held] if held else []
            held = block
    if held:
        n_rows = len(held.values)
        while n_rows and _is_footer(str(held.features.index[n_rows - 1]), held.values[n_rows - 1]):
            n_rows -= 1
        yield without(held, np.arange(len(held.values)) >= n_rows)
    if left_out:
        notice(
            f"{place}: left out as totals, decoys or notes, not features: the rows {some_of(left_out, 6)}."
        )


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

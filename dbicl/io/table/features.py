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
from dbicl.io.table.likeness import FEWEST_NUMBERS
from dbicl.io.table.long import pivoted
from dbicl.io.table.names import NOTE, SPREADS, SUMMARIES, consists_of, words
from dbicl.model.arrays import Array

_TALLY = (
    r"^(?:(?:__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)$"  # HTSeq
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)$"  # STAR
    r"|UN(?:MAPPED|INTEGRATED|GROUPED)(?:$|\|)"  # HUMAnN
    r"|REV__|CON__|contam_sp)"  # Decoys and contaminants of MaxQuant and FragPipe
)
_FLAGS = ["Reverse", "Contaminant", "Potential contaminant", "Potential.contaminant"]
"""MaxQuant marks those rows with a plus, whichever column labels them."""
_FOOTER = re.compile(r"(\w+ )?LOD|missing data freq\.?", re.IGNORECASE)
_SUMMARY_WORDS = SUMMARIES | SPREADS | {"grand", "column", "count", "counts", "reads", "n"}
_DATE = r"^(?:\d{4}-\d\d-\d\d|\d\d?-(?:Mar|Sep|Oct|Dec)|(?:Mar|Sep|Oct|Dec)-\d\d)$"
_INTENSITY = re.compile(r"intensity|lfq|ibaq", re.IGNORECASE)


def table_rows(stream: Stream) -> Matrix | Stream:
    """A table with one column of values may be a long one."""
    is_intensity = all(_INTENSITY.search(str(label)) for label in stream.samples.index)
    stream.blocks = _with_zeros_judged(stream.place, _features(stream.place, stream.blocks), is_intensity)
    return pivoted(stream.gathered()) if len(stream.samples) == 1 else stream


def _features(place: str, blocks: Iterable[Block]) -> Iterator[Block]:
    """Each block waits for the next, because only the last has a footer."""
    held, left_out, dates, sums, n_before = None, list[str](), list[str](), np.zeros(1), 0

    def without(block: Block, is_left_out: Array) -> Block:
        left_out.extend(block.features.index[is_left_out])
        kept = ~is_left_out if is_left_out.any() else slice(None)
        return Block(block.values[kept], block.features[kept], block.done)

    for block in blocks:
        labels = block.features.index
        is_tally = _matches(labels, f"{_TALLY}|{_DATE}")
        is_date = _matches(labels, _DATE) if is_tally.any() else is_tally  # Most blocks need one pass.
        is_tally = is_tally & ~is_date
        dates += list(labels[is_date]) if is_date.mean() < 0.5 else []
        for flag in block.features.columns.intersection(_FLAGS):
            is_tally |= as_text(block.features[flag]) == "+"
        is_tally[0] |= held is None and labels[0] in ("UNKNOWN", "UNCLASSIFIED")  # MetaPhlAn
        if not len((block := without(block, is_tally)).values):
            continue
        if held and (consists_of(str(labels[0]), _SUMMARY_WORDS) or not _footer_start(block)):
            values, features = (
                np.vstack([held.values, block.values]),
                pd.concat([held.features, block.features]),
            )
            block = Block(values, features, block.done)
        elif held:
            sums, n_before = sums + _column_sums(held.values), n_before + len(held.values)
            yield held
        held = block
    if held:
        start = _footer_start(held)
        if n_before + start > FEWEST_NUMBERS and held.values.shape[1] > 1:  # Under any label, or none.
            sums, last = sums + _column_sums(held.values[: start - 1]), held.values[start - 1 : start]
            start -= bool(sums.all() and np.allclose(_column_sums(last), sums, 1e-3, 0))
        yield without(held, np.arange(len(held.values)) >= start)
    if dates:
        notice(f"{place}: Excel makes dates of genes such as SEPT2, and the labels hold {some_of(dates)}.")
    if left_out:
        notice(
            f"{place}: left out as totals, decoys or notes, not features: the rows {some_of(left_out, 6)}."
        )


def _matches(labels: pd.Index, pattern: str) -> Array:
    """Not by pandas's .str, whose reference cycle would keep each block's labels alive."""
    if not pd.api.types.is_string_dtype(labels):
        return np.zeros(len(labels), bool)
    return np.array(pc.match_substring_regex(pa.array(labels, pa.string()), pattern), bool)


def _footer_start(block: Block) -> int:
    """Where the last rows begin that are notes, or are named as summaries."""
    labels, start = block.features.index, len(block.values)
    for row in reversed(range(len(labels))):
        label, others = str(labels[row]), labels[: min(row, 20)]
        is_phrase = " " in label and 2 * sum(" " in str(each) for each in others) <= len(others)
        is_note = (is_phrase or NOTE.match(label)) and np.isnan(block.values[row]).all()
        is_summary = consists_of(label, _SUMMARY_WORDS)
        if is_note or _FOOTER.fullmatch(label) or (is_summary and words(label) & SUMMARIES):
            start = row
        elif not is_summary:  # MAX is a gene, so it is a summary only below another.
            break
    return start


def _column_sums(values: Array) -> Array:
    """Of a few columns, which are enough to know a row of totals by."""
    return np.asarray(
        values[:, :8].sum(axis=0, dtype=float, where=np.abs(values[:, :8], dtype=float) < 1e100)
    )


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

"""Matrix Market files, alone or as the folder that 10x Genomics' Cell Ranger writes."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.formats import MATRIX_MARKET_NAME
from dbicl.io.labels import axis
from dbicl.io.location import Location
from dbicl.io.reading import BLOCK_CELLS, Reading, check_size, notice
from dbicl.io.rows import Block, Rows, band_height, tracked
from dbicl.io.spill import Spill, spilling
from dbicl.io.table.lines import Lines, is_blank
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import MODALITY, SYMBOL

_LABEL_FILES = {"features": r"(features|genes)", "barcodes": r"barcodes"}


def tenx_features(columns: Sequence[Array]) -> pd.DataFrame:
    """From 10x's id, name and type. Where there are several types, each is a modality."""
    several = len(columns) > 2 and len(set(columns[2])) > 1
    return axis(columns[0], zip((SYMBOL, MODALITY if several else "feature_type"), columns[1:], strict=False))


def matrix_market_rows(location: Location, reading: Reading) -> Rows:
    lines = Lines(location, reading)
    banner = lines.read().lower().split()
    while (sizes := lines.read()).startswith("%") or sizes.isspace():
        pass
    if banner[:2] != ["%%matrixmarket", "matrix"] or not re.fullmatch(r"\s*\d+(\s+\d+){1,2}\s*", sizes):
        raise InputError(f"{location} is not a Matrix Market file: it lacks the banner or the line of sizes.")
    if (
        banner[2:3] != ["coordinate"]
        or banner[4:] != ["general"]
        or "complex" in banner
        or len(sizes.split()) < 3
    ):
        raise InputError(
            f'{location} is "{" ".join(banner[2:])}". Only real, general coordinate lists are read.'
        )
    n_rows, n_cols, n_entries = map(int, sizes.split())
    check_size(location, max(n_rows, n_cols), min(n_rows, n_cols))
    features, samples = _labels(location, reading, n_rows, n_cols)
    dtype = np.dtype(float if banner[3] in ("real", "double") else np.int64)
    height = band_height(n_cols)

    def blocks() -> Iterator[Block]:
        with spilling() as spill:
            batches = _spill_entries(
                lines, f"{' '.join(banner[1:])}\n{n_rows} {n_cols}", n_entries, height, spill
            )
            yield from batches
            for band, start in enumerate(range(0, n_rows, height)):
                values = np.zeros((min(height, n_rows - start), n_cols), dtype)
                for rows, cols, entries in spill.pieces(band):
                    np.add.at(values.reshape(-1), (rows - start).astype(np.int64) * n_cols + cols, entries)
                yield Block(
                    values, features.iloc[start : start + height], (1 + (start + len(values)) / n_rows) / 2
                )

    filled = (block for block in tracked(blocks(), str(location), reading.progress) if len(block.values))
    return Rows(str(location), samples, dtype, filled, None, reading.progress)


def _spill_entries(lines: Lines, header: str, n_entries: int, height: int, spill: Spill) -> Iterator[Block]:
    """Sort the entries into bands of rows. The blocks are empty, and only report progress."""
    from scipy.io import mmread

    seen = 0
    while text := lines.read_many(8 * BLOCK_CELLS):
        first = lines.number - text.count("\n")
        if any(blank in text for blank in ("\n\n", " \n", "\t\n")) or text[0] == "\n":
            text = re.sub(r"(?m)^\s*\n", "", text)
        count = text.count("\n")
        seen += count
        try:
            # SciPy reads whole files only, so each batch of lines gets a header of its own.
            whole = io.BytesIO(f"%%MatrixMarket {header} {count}\n{text}".encode())
            batch: Any = mmread(whole, spmatrix=False)
        except (ValueError, OverflowError) as error:
            cause = re.sub(r"^Line (\d+)", lambda line: f"line {first + int(line[1]) - 2}", str(error))  # noqa: B023
            raise InputError(f"{lines.location}, {cause}") from None
        order = np.argsort(batch.row // height, kind="stable")
        bands, starts = np.unique(batch.row[order] // height, return_index=True)
        for band, chosen in zip(bands.tolist(), np.split(order, starts[1:]), strict=False):
            spill.add(band, (batch.row[chosen], batch.col[chosen], batch.data[chosen]))
        if lines.done < 1:
            yield Block(np.empty((0, 0)), axis(0), lines.done / 2)
    if seen != n_entries:
        raise InputError(
            f"{lines.location} has {seen:,} entries but declares {n_entries:,}. Is it cut short?"
        )


def _labels(
    location: Location, reading: Reading, n_rows: int, n_cols: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    named = MATRIX_MARKET_NAME.fullmatch(location.name)
    with location.explained():
        siblings = location.beside("").listing()
    axes = []
    for (what, pattern), size in zip(_LABEL_FILES.items(), (n_rows, n_cols), strict=True):
        wanted = re.escape(named["prefix"] if named else "") + rf"[._-]?{pattern}\.(tsv|txt)(\.\w+)?"
        name = next((each for each in siblings if re.fullmatch(wanted, each, re.IGNORECASE)), None)
        if name is None:
            notice(f"{location} has no {what}.tsv beside it, so positions stand in for those labels.")
            axes.append(axis(size))
            continue
        lines = Lines(location.beside(name), replace(reading, progress=False))
        cells = [record.cells for record in lines.records("\t") if not is_blank(record.cells)]
        if len(cells) != size:
            raise InputError(
                f"{lines.location} has {len(cells):,} lines, but {location.name} has {size:,} {what}."
            )
        columns = [
            column.fillna("").str.strip().values for _, column in pd.DataFrame(cells, dtype=object).items()
        ]
        columns = (
            [columns[0], *(column for column in columns[1:] if column.any())] if columns else [np.array([])]
        )
        axes.append(tenx_features(columns) if what == "features" else axis(columns[0]))
    return axes[0], axes[1]

"""Matrix Market files, alone or as the folder that 10x Genomics' Cell Ranger writes."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import mmread

from dbicl.io.formats import MATRIX_MARKET_NAME
from dbicl.io.labels import axis, tenx_features
from dbicl.io.location import Location
from dbicl.io.reading import Reading, check_size, notice
from dbicl.io.rows import BLOCK_CELLS, Matrix, band_spans, tracked
from dbicl.io.scratch import Scratch
from dbicl.io.table.lines import Lines
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError


def read_matrix_market(location: Location, reading: Reading) -> Matrix:
    lines = Lines(location, reading)
    banner = lines.read().lower().split()
    sizes = next((line for line in lines if not line.startswith("%") and line.strip()), "")
    if banner[:2] != ["%%matrixmarket", "matrix"] or not re.fullmatch(r"\s*\d+(\s+\d+){1,2}\s*", sizes):
        raise InputError(f"{location} is not a Matrix Market file: it lacks the banner or the line of sizes.")
    kind = " ".join(banner[2:])
    if not re.fullmatch(r"coordinate (?!complex)\w+ general", kind) or len(sizes.split()) < 3:
        raise InputError(f'{location} is "{kind}". Only real, general coordinate lists are read.')
    n_rows, n_cols, n_entries = map(int, sizes.split())
    check_size(location, max(n_rows, n_cols), min(n_rows, n_cols))
    axes = _labels(location, reading, "features", n_rows), _labels(location, reading, "barcodes", n_cols)
    # Programs write decimals under "integer", so the entries tell the type.
    header = f"matrix coordinate {'pattern' if 'pattern' in banner else 'real'} general\n{n_rows} {n_cols}"
    is_whole, spans, held = banner[3] in ("integer", "pattern"), band_spans(n_rows, n_cols), []
    scratch = Scratch() if n_rows * n_cols > 4 * BLOCK_CELLS else None
    for batch, _ in tracked(_batches(lines, header, n_entries), str(location), reading.progress):
        is_whole = is_whole and bool((batch.data % 1 == 0).all())
        if scratch is None:
            held.append(batch)
            continue
        by_row = batch.tocsr()
        for band, rows in enumerate(spans):
            scratch.add(band, by_row[rows].tocoo(), compress=True)
    dtype = np.dtype(np.int64 if is_whole else float)
    if scratch is None:
        return Matrix(str(location), _summed(dtype, held), *axes)
    return Matrix(
        str(location), scratch.array(partial(_summed, dtype), n_cols, dtype), *axes, (scratch.path,)
    )


def _summed(dtype: np.dtype[Any], pieces: list[Any]) -> Array:
    values = np.zeros(shape := pieces[0].shape, dtype)
    for piece in pieces:
        np.add.at(values.reshape(-1), piece.row * np.int64(shape[1]) + piece.col, piece.data.astype(dtype))
    return values


def _batches(lines: Lines, header: str, n_entries: int) -> Iterator[tuple[Any, float]]:
    """One at least. SciPy reads whole files only, so each batch of lines gets a header of its own."""
    seen = 0
    while lines.done < 1:
        first, text = lines.number, lines.read(8 * BLOCK_CELLS)
        if any(blank in text for blank in ("\n\n", " \n", "\t\n")) or text[:1] == "\n":
            text = re.sub(r"(?m)^\s*\n", "", text)
        seen += (count := text.count("\n"))
        try:
            whole = io.BytesIO(f"%%MatrixMarket {header} {count}\n{text}".encode())
            yield mmread(whole, spmatrix=False), lines.done
        except (ValueError, OverflowError) as error:
            cause = re.sub(r"^Line (\d+)", lambda line: f"line {first + int(line[1]) - 2}", str(error))  # noqa: B023
            raise InputError(f"{lines.location}, {cause}") from None
    if seen != n_entries:
        raise InputError(
            f"{lines.location} has {seen:,} entries but declares {n_entries:,}. Is it cut short?"
        )


def _labels(location: Location, reading: Reading, what: str, size: int) -> pd.DataFrame:
    named, stem = MATRIX_MARKET_NAME.fullmatch(location.name), what.replace("features", "(features|genes)")
    wanted = re.escape(named["prefix"] if named else "") + rf"[._-]?{stem}\.(tsv|txt)(\.\w+)?"
    with location.explained():
        names = [each for each in location.beside("").listing() if re.fullmatch(wanted, each, re.IGNORECASE)]
    if not names:
        notice(f"{location} has no {what}.tsv beside it, so positions stand in for those labels.")
        return axis(size)
    lines = Lines(location.beside(names[0]), reading)
    rows = [record.stripped() for record in lines.records("\t") if record.length]
    if len(rows) != size:
        raise InputError(
            f"{lines.location} has {len(rows):,} lines, but {location.name} has {size:,} {what}."
        )
    columns = [each for each in pd.DataFrame(rows, dtype=object).fillna("").values.T if each.any()] or [[]]
    return tenx_features(columns) if what == "features" else axis(columns[0])

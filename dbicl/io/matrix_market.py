"""Matrix Market files, alone or as the folder that 10x Genomics' Cell Ranger writes."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dbicl.io.formats import MATRIX_MARKET_NAME
from dbicl.io.labels import axis
from dbicl.io.location import Location
from dbicl.io.reading import BLOCK_CELLS, Reading, check_size, notice
from dbicl.io.rows import Matrix, band_height, band_heights, tracked
from dbicl.io.scratch import Scratch
from dbicl.io.table.lines import Lines, is_blank
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import MODALITY, SYMBOL

_LABEL_FILES = {"features": r"(features|genes)", "barcodes": r"barcodes"}


def tenx_features(columns: Sequence[Array]) -> pd.DataFrame:
    """From 10x's id, name and type. Where there are several types, each is a modality."""
    several = len(columns) > 2 and len(set(columns[2])) > 1
    return axis(columns[0], zip((SYMBOL, MODALITY if several else "feature_type"), columns[1:], strict=False))


def read_matrix_market(location: Location, reading: Reading) -> Matrix:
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
    # Programs write decimals under "integer", so the entries tell the type.
    header = f"matrix coordinate {'pattern' if 'pattern' in banner else 'real'} general\n{n_rows} {n_cols}"
    is_whole, height = banner[3] in ("integer", "pattern"), band_height(n_cols)
    scratch, pieces = Scratch() if n_rows * n_cols > 4 * BLOCK_CELLS else None, []
    for batch, _ in tracked(_batches(lines, header, n_entries), str(location), reading.progress):
        is_whole = is_whole and bool((batch.data % 1 == 0).all())
        if scratch is None:
            pieces.append(batch)
            continue
        by_row = batch.tocsr()
        for band in np.unique(batch.row // height).tolist():
            scratch.add(band, by_row[band * height : (band + 1) * height].tocoo(), compress=True)
    dtype = np.dtype(np.int64 if is_whole else float)
    if scratch is None:
        return Matrix(str(location), _summed(dtype, iter(pieces), (n_rows, n_cols)), features, samples)
    values = scratch.array(partial(_summed, dtype), band_heights(n_rows, height), n_cols, dtype)
    return Matrix(str(location), values, features, samples, (scratch.path,))


def _summed(dtype: np.dtype[Any], pieces: Iterator[Any], shape: tuple[int, int]) -> Array:
    values = np.zeros(shape, dtype)
    for piece in pieces:
        np.add.at(values.reshape(-1), piece.row * np.int64(shape[1]) + piece.col, piece.data.astype(dtype))
    return values


def _batches(lines: Lines, header: str, n_entries: int) -> Iterator[tuple[Any, float]]:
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
        yield batch, lines.done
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
        lines = Lines(location.beside(name), reading)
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

"""A result in the formats that other tools read."""

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from itertools import pairwise
from typing import IO

import numpy as np
import pandas as pd

from dbicl import __version__
from dbicl.io.formats import file_ending
from dbicl.io.inputs import check_not_input, recorded_inputs
from dbicl.io.labels import as_text
from dbicl.io.location import Location
from dbicl.io.memberships import by_name, feature_annotation, for_obsm, for_varm, members, names_of
from dbicl.io.output_file import new_file
from dbicl.io.reading import notice
from dbicl.io.result_store import as_json
from dbicl.io.tables_out import TABLE_FORMATS, dump_table, dump_tables, format_of, inert, rewritten
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE, SYMBOL
from dbicl.model.options import check_choice
from dbicl.result.biclusters import Biclusters

FORMATS = (*TABLE_FORMATS, "gmt", "json", "blocks", "biclust", "h5ad")
_TABLES: dict[str, Callable[[Biclusters], pd.DataFrame]] = {
    "members": members,
    "summary": Biclusters.to_frame,
    "activity": lambda result: by_name(result, result.activity()),
    "active": lambda result: by_name(result, result.active()).astype(np.int8),
}
BATCH_MEMBERS = 2**17
_BICLUST_SLOTS = ("RowxNumber", "NumberxCol")
Writer = Callable[[IO[bytes]], None]


def export(
    result: Biclusters,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    table: str | None = None,
    symbols: bool = False,
    overwrite: bool = False,
) -> list[str]:
    """See :meth:`Biclusters.export`."""
    location, ending = Location.of(path), format_of(path)
    kind = format or ending
    _check_ending(location)
    if format is None and kind not in FORMATS:
        raise InputError(
            f"{location}: the name does not tell the format. Pass --format: {', '.join(FORMATS)}."
        )
    if kind == "biclust":
        _check(kind, table, symbols)
        files: dict[str, Writer] = {
            f"{name}.tsv": partial(_dump_mask, result, name) for name in _BICLUST_SLOTS
        }
    elif kind in TABLE_FORMATS and not ending and table is None:
        held = ("members", "summary") if result.sample_activity is None else _TABLES
        files = {f"{name}.{kind}": writer(result, kind, name, symbols) for name in held}
    else:
        files = {"": writer(result, kind, table, symbols)}
    paths = [f"{os.fspath(path).rstrip('/')}/{name}" if name else path for name in files]
    for each in paths:
        check_not_input(each, recorded_inputs(result.attrs))
    with ExitStack() as stack:
        streams = [stack.enter_context(new_file(each, overwrite)) for each in paths]
        for write, stream in zip(files.values(), streams, strict=True):
            write(stream)
    return [Location.of(each).shown for each in paths]


def _check_ending(location: Location) -> None:
    """Refuse a name that would make other programs misread the file."""
    ending = file_ending(location)
    kind = ending.rpartition(".")[2].lower()
    if kind in ("html", "htm"):
        raise InputError(f"{location}: export writes no page. Use dbicl report.")
    if kind in ("xlsx", "xls"):
        raise InputError(f"{location}: export writes no workbook. End the name in .csv, which Excel opens.")
    if ending and kind not in (*FORMATS, "txt", "tab", "pq"):
        raise InputError(f"{location}: export writes no .{kind} file. Its formats are {', '.join(FORMATS)}.")


def _check(kind: str, table: str | None, symbols: bool) -> None:
    check_choice("format", kind, FORMATS)
    check_choice("table", table, (None, *_TABLES))
    if table and kind not in TABLE_FORMATS:
        raise InputError(f"--table applies to {', '.join(TABLE_FORMATS)}, not to {kind}.")
    if symbols and kind not in ("gmt", "blocks"):
        raise InputError(f"--symbols applies to gmt and blocks, not to {kind}.")


def writer(result: Biclusters, kind: str, table: str | None, symbols: bool) -> Writer:
    """What writes a format of one file to a stream."""
    _check(kind, table, symbols)
    if kind in TABLE_FORMATS and table in (None, "members"):
        return lambda stream: dump_tables(map(members, _batches(result)), stream, kind)
    if kind in TABLE_FORMATS:
        return partial(dump_table, _TABLES[str(table)](result), kind=kind)
    if kind == "h5ad":
        return partial(_dump_anndata, result)
    labels = _feature_labels(result, symbols)
    lines = {"gmt": _gmt, "blocks": _blocks, "json": _json}[kind](result, labels)
    return lambda stream: stream.writelines(f"{line}\n".encode() for line in lines)


def _batches(result: Biclusters) -> Iterator[Biclusters]:
    """A miner's result has millions of members, and as a table they take far more memory than as a file."""
    batch_of = np.cumsum(result.n_rows + result.n_cols) // BATCH_MEMBERS
    edges = [0, *(np.flatnonzero(np.diff(batch_of)) + 1).tolist(), len(result)]
    return (result[start:stop] for start, stop in pairwise(edges))


def _feature_labels(result: Biclusters, symbols: bool) -> Array:
    labels = as_text(result.axes[FEATURE].values)
    if not symbols:
        return labels
    found = feature_annotation(result, SYMBOL)
    if found is None:
        raise InputError("The searched matrix had no gene symbols. Leave out --symbols.")
    return np.where(as_text(found) == "", labels, as_text(found))


def _gmt(result: Biclusters, labels: Array) -> Iterator[str]:
    def cell(label: str) -> str:
        return str(inert(" ".join(label.replace('"', "'").split())))

    for name, each in zip(names_of(result), result, strict=True):
        cells = dict.fromkeys(rewritten(labels[each.rows].tolist(), cell))
        about = f"{len(each.rows)} features x {len(each.cols)} samples; log10 p {each.log10_p:.2f}"
        yield "\t".join([name, about, *cells])


def _blocks(result: Biclusters, labels: Array) -> Iterator[str]:
    def words(names: Array) -> str:
        texts = [name or "_" for name in as_text(names).tolist()]
        return " ".join([*rewritten(texts, partial(re.sub, r"\s+", "_")), ""])

    yield f"# dbicl version {__version__} output"
    for name, each in zip(names_of(result), result, strict=True):
        chance = "" if np.isnan(each.log10_p) else f"\tPvalue:{_scientific(each.log10_p)} "
        yield f"\n{name}\tS={len(each.rows) * len(each.cols)}{chance}"
        yield f" Genes [{len(each.rows)}]: {words(labels[each.rows])}"
        yield f" Conds [{len(each.cols)}]: {words(each.samples)}"


def _scientific(log10_p: float) -> str:
    """From the logarithm, since p itself is often too small for a float."""
    if np.isinf(log10_p):
        return "0"
    exponent = int(np.floor(log10_p + 1e-5))
    return f"{10 ** (log10_p - exponent):.4f}E{exponent:+03d}"


def _json(result: Biclusters, labels: Array) -> Iterator[str]:
    biclusters = [
        {
            "id": each.id,
            "kind": each.kind,
            **as_json({"score": each.score, "log10_p": each.log10_p, "tolerance": each.tolerance}),
            "features": labels[each.rows].tolist(),
            "rows": each.rows.tolist(),
            "signs": each.signs.tolist(),
            "weights": each.weights.tolist(),
            "samples": as_text(each.samples).tolist(),
            "cols": each.cols.tolist(),
            "col_signs": each.col_signs.tolist(),
            "levels": each.levels.tolist(),
            "modalities": each.modalities,
            "activity": as_json(each.sample_activity),
        }
        for each in result
    ]
    document = {
        "format_version": 1,
        "shape": result.matrix_shape,
        "samples": as_text(result.axes[SAMPLE].values).tolist(),
        "run": as_json(result.attrs),
        "biclusters": biclusters,
    }
    yield json.dumps(document, ensure_ascii=False, allow_nan=False)


def _dump_mask(result: Biclusters, name: str, stream: IO[bytes]) -> None:
    """A slot of R's Biclust class: features by biclusters, or biclusters by samples."""
    names = pd.Index(names_of(result), name="bicluster")
    dim, mask = (FEATURE, result.rows_) if name == "RowxNumber" else (SAMPLE, result.columns_)
    frame = pd.DataFrame(mask.astype(np.int8), names, pd.Index(as_text(result.axes[dim].values), name=dim))
    # R would keep the apostrophe that guards a label such as +DOX in a spreadsheet.
    (frame.T if dim == FEATURE else frame).to_csv(stream, mode="wb", sep="\t", lineterminator="\n")


def _dump_anndata(result: Biclusters, stream: IO[bytes]) -> None:
    import anndata
    import h5py

    varm, buffer = for_varm(result, None, None), BytesIO()
    held = pd.DataFrame(result.columns_.T, as_text(result.axes[SAMPLE].values), names_of(result))
    summary = result.to_frame().set_axis(names_of(result)).rename(columns=lambda name: name.replace("/", "_"))
    with warnings.catch_warnings(action="ignore"), h5py.File(buffer, "w") as file:  # Of repeated labels.
        data = anndata.AnnData(obs=held[[]], var=varm[[]], uns={"biclusters": summary})
        data.obsm["bicluster_samples"], data.varm["biclusters"] = held, varm
        try:
            data.obsm["biclusters"] = for_obsm(result, None)
        except InputError as error:
            notice(f"The h5ad file has no activity. {error}")
        anndata.io.write_elem(file, "/", data)
    stream.write(buffer.getbuffer())

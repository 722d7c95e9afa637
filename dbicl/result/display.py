"""How a result shows itself, in a terminal and in a notebook."""

import math
from collections.abc import Iterable
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dbicl.model.candidate import ON_OFF
from dbicl.model.display import counted, p_text, printable, shorten
from dbicl.model.matching import annotations, display_names, sample_annotations
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SYMBOL
from dbicl.model.on_off import is_on

if TYPE_CHECKING:
    from dbicl.result.bicluster import Bicluster
    from dbicl.result.biclusters import Biclusters

_SHOWN = 10


def as_lines(result: "Biclusters", most: int = _SHOWN, *, in_detail: bool = False) -> str:
    """What was run, and a line for each of the first biclusters.

    The search has printed its notes, so only a result that is empty, or shown ``in_detail``, repeats them.
    """
    source = result.attrs.get("source") if in_detail else None
    lines = [_heading(result) + f" from {source}" * bool(source)]
    if len(result):
        lines += ["", *_in_columns(_table(result[:most]).drop(columns="order", errors="ignore"))]
    if len(result) > most:
        lines.append(f"... and {len(result) - most:,} more")
    if result.notes and (in_detail or not len(result)):
        lines += ["", *result.notes]
    return printable(lines)


def as_html(result: "Biclusters") -> str:
    with pd.option_context("display.max_colwidth", None):
        cells = _table(result[:_SHOWN]).astype(object)
        table = cells.where(cells.notna(), "").to_html(border=0, index=False) if len(result) else ""
    rest = [f"… and {len(result) - _SHOWN:,} more; to_frame() lists them all."] * (len(result) > _SHOWN)
    notes = "".join(f"<p>{escape(note)}</p>" for note in (rest if len(result) else result.notes))
    heading = f"<p><b>{escape(_heading(result))}</b></p>"
    # The classes keep MathJax from reading a label's dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}{notes}</div>'


def in_brief(bicluster: "Bicluster") -> str:
    facts = {"features": _hubs(bicluster, 6)}
    if bicluster.is_order or bicluster.sample_activity is None:
        facts["order"] = _order(bicluster, 6)
    else:
        activity = pd.Series(bicluster.sample_activity, bicluster.axes.get_index(SAMPLE))
        for end, some in ("highest", activity.nlargest(3)), ("lowest", activity.nsmallest(3)):
            facts[end] = ", ".join(f"{shorten(label)} ({level:.1f})" for label, level in some.items())
    if (n_on := _n_on(bicluster)) is not None:
        facts["on in"] = counted(n_on, "sample")
    if make_up := bicluster.modalities:
        facts["modality"] = ", ".join(f"{count:,} {name}" for name, count in make_up.items())
    return printable([_title(bicluster), *(f"  {name + ':':9} {text}" for name, text in facts.items())])


def in_full(bicluster: "Bicluster") -> str:
    """Its features by weight, then its samples from low to high, with their annotations."""
    known = annotations(bicluster.axes, FEATURE)
    features = {"sign": np.where(bicluster.signs > 0, "+", "-"), FEATURE: bicluster.features}
    features |= {name: known[name][bicluster.rows] for name in (SYMBOL, MODALITY) if name in known}
    table = pd.DataFrame(features).assign(weight=np.char.mod("%.2f", bicluster.weights))
    lines = [_title(bicluster), "", *_in_columns(table.iloc[bicluster.by_weight]), ""]
    known, cols, activity = (
        sample_annotations(bicluster.axes, None),
        bicluster.cols,
        bicluster.sample_activity,
    )
    if bicluster.is_order or activity is None:
        if not known:
            return printable([*lines, _order(bicluster)])
        samples = {"#": bicluster.levels + 1, SAMPLE: _signed_samples(bicluster)}
    else:
        cols = np.argsort(activity, kind="stable")
        samples = {SAMPLE: bicluster.axes[SAMPLE].values[cols]}
        if bicluster.kind == ON_OFF:
            samples["programme"] = np.where(is_on(activity), "on", "off")[cols]
    if activity is not None:
        samples["activity"] = np.char.mod("%5.2f", activity[cols])
    table = pd.concat(
        map(pd.DataFrame, (samples, {name: each[cols] for name, each in known.items()})), axis=1
    )
    return printable([*lines, *_in_columns(table)])


def _in_columns(table: pd.DataFrame) -> list[str]:
    """Numbers are set to the right, and text to the left."""
    columns = []
    for name, values in table.items():
        cells = [str(name), *("-" if pd.isna(each) else str(each) for each in values)]
        pad, width = str.rjust if values.dtype.kind in "iuf" else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(cells) for cells in zip(*columns, strict=True)]


def size_text(bicluster: "Bicluster") -> str:
    n_rows, n_cols = bicluster.shape
    tested = "" if math.isnan(bicluster.log10_p) else f", p = {p_text(bicluster.log10_p)}"
    return f"{counted(n_rows, 'feature')} × {counted(n_cols, 'sample')}{tested}"


def hub_names(biclusters: Iterable["Bicluster"], count: int) -> list[list[str]]:
    """Each one's heaviest genes, with ↓ before a reversed one. A gene with several probes is named once."""
    heaviest = [(each, each.by_weight[: 10 * count]) for each in biclusters]
    if not heaviest:
        return []
    rows, signs = np.hstack([(each.rows[places], each.signs[places]) for each, places in heaviest])
    pairs = zip(signs.tolist(), display_names(heaviest[0][0].axes, rows), strict=True)
    names = (name if sign > 0 else f"↓{name}" for sign, name in pairs)
    return [list(dict.fromkeys(islice(names, len(places))))[:count] for _, places in heaviest]


def with_hubs(table: pd.DataFrame, result: "Biclusters") -> pd.DataFrame:
    """A table by bicluster id, with a last column to know each by. Mined patterns have no weights or hubs."""
    if result.sample_activity is None:
        return table
    hubs = dict(zip(result.ids.tolist(), map(", ".join, hub_names(result, 3)), strict=True))
    return table.assign(hubs=table.get("bicluster", table.index).map(hubs).astype(str))


def _heading(result: "Biclusters") -> str:
    n_rows, n_cols = result.matrix_shape
    method = f" by {result.attrs['method']}" if "method" in result.attrs else ""
    return f"{counted(len(result), 'bicluster')}{method} in {n_rows:,} features × {n_cols:,} samples"


def _title(bicluster: "Bicluster") -> str:
    n_reversed = int((bicluster.signs < 0).sum())
    reversed_rows = f", {n_reversed:,} reversed" if n_reversed else ""
    return f"Bicluster {bicluster.id}: {size_text(bicluster)}{reversed_rows} ({bicluster.kind})"


def _table(result: "Biclusters") -> pd.DataFrame:
    """A programme's tolerance is only that of its weakest member, and its order is that of its activity."""
    table = result.to_frame().reset_index().drop(columns=["score", "hubs"], errors="ignore")
    table.insert(3, "n_on", pd.array([_n_on(each) for each in result], "Int64"))
    table = table.round({"log10_p": 1}).assign(
        tolerance=[f"{each.tolerance:.3f}" if each.is_order else np.nan for each in result],
        features=[_hubs(each, 3) for each in result],
        order=[_order(each, 3) if each.is_order else np.nan for each in result],
    )
    return table.dropna(axis=1, how="all")


def _n_on(bicluster: "Bicluster") -> int | None:
    activity = bicluster.sample_activity
    return int(is_on(activity).sum()) if bicluster.kind == ON_OFF and activity is not None else None


def _hubs(bicluster: "Bicluster", count: int) -> str:
    (names,) = hub_names([bicluster], count)
    return ", ".join([*map(shorten, names)] + ["…"] * (len(bicluster.rows) > count))


def _signed_samples(bicluster: "Bicluster", places: list[int] | slice = slice(None)) -> list[str]:
    pairs = zip(bicluster.samples[places], bicluster.col_signs[places], strict=True)
    return [str(label) if sign > 0 else f"−({label})" for label, sign in pairs]


def _order(bicluster: "Bicluster", count: int = 0) -> str:
    """The order, or with ``count`` its start and end. Columns of one level have = between them."""
    is_cut = 0 < count < len(bicluster.cols) - 1
    places = [*range(count - 1), -1] if is_cut else slice(None)
    marks = ["", *(" < " if step else " = " for step in np.diff(bicluster.levels[places]))]
    marks[-1] += f"…{marks[-1]}" * is_cut
    labels = (shorten(label) if count else label for label in _signed_samples(bicluster, places))
    return "".join(mark + label for mark, label in zip(marks, labels, strict=False))

"""The report: one HTML page that needs no other file and no network."""

import base64
import hashlib
import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from dbicl.model import display, matching
from dbicl.model.biclusters import Bicluster, Biclusters
from dbicl.model.matrix import FEATURE, SYMBOL
from dbicl.plot.dots import draw_dots
from dbicl.plot.heatmaps import draw_heatmap
from dbicl.plot.overviews import overlaps, overview
from dbicl.plot.panel import Panel
from dbicl.plot.profiles import draw_profile
from dbicl.plot.strips import MOST_STRIPS

_DPI = 120
_MOST_LINES = 10
_MOST_NAMED = 90
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Contents:
    title: str
    heading: str
    result: Biclusters
    facts: Mapping[str, str]
    """What was run, as text."""
    panels: list[Panel]
    """For the first biclusters, which get figures."""
    enrichment: pd.DataFrame | None
    mapping: str
    association: pd.DataFrame | None


def render(contents: Contents, drawn: Callable[[], object]) -> Iterator[str]:
    """The page, in pieces. ``drawn`` is called after each bicluster's figures."""
    result, folder = contents.result, files("dbicl.plot") / "templates"
    script, style, template = (
        (folder / f"report.{kind}").read_text("utf-8") for kind in ("js", "css", "html")
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(p_text=display.p_text, count="{:,}".format, term_name=display.term_name)
    environment.filters["q_text"] = _q_text
    links = contents.association
    links = None if links is None else links[links["q"] <= _SIGNIFICANT]
    terms_of, links_of = _by_bicluster(contents.enrichment), _by_bicluster(links)
    sections: list[dict[str, Any]] = [
        {
            "bicluster": each,
            "size": display.size_text(each),
            "n_reversed": int((each.signs < 0).sum()),
            "order": display.order_text(each),
            "terms": terms_of.get(each.id, []),
            "links": links_of.get(each.id, []),
        }
        for each in result
    ]

    def figures(place: int) -> list[dict[str, Any]]:
        pictures = _bicluster_figures(contents.panels[place], sections[place]["links"])
        drawn()
        return pictures

    with matplotlib.style.context("default"):
        yield from environment.from_string(template).generate(
            **vars(contents),
            sections=sections,
            figures=figures,
            overviews=_overview_figures(result, contents.enrichment, links),
            has_modalities=len(result.modalities().columns) > 0,
            most_lines=_MOST_LINES,
            members=_members(result),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            style=style,
        )


def _q_text(q: float) -> str:
    return display.p_text(np.log10(q)) if q else "< 1e-300"


def _by_bicluster(table: pd.DataFrame | None) -> dict[int, list[Any]]:
    return {} if table is None else {key: list(part.itertuples()) for key, part in table.groupby("bicluster")}


def _members(result: Biclusters) -> dict[str, Any]:
    """What the search box and the feature lists draw on. A feature's names are stored once."""
    rows, places = np.unique(result.row_indices, return_inverse=True)
    symbols = matching.annotations(result.axes, FEATURE).get(SYMBOL)
    lists = zip(result, np.split(places, result.row_indptr[1:-1]), strict=False)
    return {
        "labels": [str(label) for label in result.axes[FEATURE].values[rows]],
        "symbols": None if symbols is None else [str(symbol) for symbol in symbols[rows]],
        "biclusters": [[own[each.signs == sign].tolist() for sign in (1, -1)] for each, own in lists],
    }


def _strongest_annotations(result: Biclusters | Bicluster, linked: list[str]) -> dict[str, Any]:
    """Those that the tests picked out come first."""
    names = list(dict.fromkeys([*linked, *matching.sample_annotations(result.axes, None)]))
    return matching.sample_annotations(result.axes, names[:MOST_STRIPS])


def _overview_figures(
    result: Biclusters, enrichment: pd.DataFrame | None, links: pd.DataFrame | None
) -> list[dict[str, Any]]:
    if not len(result):
        return []
    names = list(_strongest_annotations(result, [] if links is None else links["annotation"].tolist()))
    height = float(np.clip(2.2 + 0.12 * len(result), 3.8, 5.0))
    pictures = [
        _picture(
            "Samples of each bicluster", 7.4, height, lambda ax: overview(result, annotations=names, ax=ax)
        )
    ]
    if len(result) > 1:
        pictures.append(_picture("Overlaps", height + 0.2, height, lambda ax: overlaps(result, ax=ax)))
    if enrichment is not None and len(enrichment):
        pictures.append(
            _picture("Enriched gene sets", 0, 0, partial(draw_dots, enrichment, 2, 30, 30, resize=True))
        )
    return pictures


def _bicluster_figures(panel: Panel, links: list[Any]) -> list[dict[str, Any]]:
    strips = _strongest_annotations(panel.bicluster, [link.annotation for link in links])
    name = f"bicluster {panel.bicluster.id}"
    names = matching.sample_names(panel.shown.axes, panel.shown.cols)
    height = 3.4 + 0.05 * min(24, max(map(len, names)))
    # Where the names tell what a strip cannot, such as each sample's tissue, they are worth a wider figure.
    is_telling = names != [str(label) for label in panel.shown.samples] and len(names) <= _MOST_NAMED
    width = max(7.4, 0.145 * len(names) * is_telling)
    return [
        _picture(
            f"Heatmap of {name}", width, height, lambda ax: draw_heatmap(ax, panel, strips), titled=False
        ),
        _picture(f"Profiles of {name}", 5.0, 3.4, partial(_bare_profile, panel), titled=False),
    ]


def _bare_profile(panel: Panel, ax: Axes) -> Axes:
    """The heatmap beside it names the samples. That fixes the margins, and saves the costly layout."""
    assert isinstance(ax.figure, Figure)
    ax.figure.set_layout_engine("none")
    ax.set_position((0.13, 0.08, 0.86, 0.9))
    return draw_profile(ax, panel, named=False)


def _picture(
    caption: str, width: float, height: float, draw: Callable[[Axes], Axes], titled: bool = True
) -> dict[str, Any]:
    # Without pyplot, no window opens and a notebook shows nothing.
    figure = Figure((width or 1, height or 1), _DPI, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    ax = draw(figure.add_subplot())
    if not titled:
        ax.set_title("", loc="left")
    canvas.draw()  # type: ignore[no-untyped-call]
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]
    stream = io.BytesIO()
    # A palette makes the page several times smaller. The paper's entry is averaged, so make it white again.
    image = image.quantize(256, Image.Quantize.FASTOCTREE)
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    palette[np.asarray(image)[0, 0]] = 255
    image.putpalette(palette.ravel().tolist())
    image.save(stream, "png")
    data = base64.b64encode(stream.getvalue()).decode()
    return {"caption": caption, "width": image.width, "height": image.height, "data": data}

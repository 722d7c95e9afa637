"""The report: one HTML page that needs no other file and no network.

Python chooses and packs the data. The scripts in ``page/`` search it, and draw one module at a time.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

import jinja2

from dbicl.model.arrays import Array

_SCRIPTS = "text", "data", "search", "figures", "module", "lists", "main"


def render(
    words: Mapping[str, Any], contents: Mapping[str, Any], cells: Mapping[int, Array]
) -> Iterator[str]:
    """The page, in pieces. ``words`` fill the template, and the scripts get the rest."""
    folder = files(__name__) / "page"
    script = '"use strict";\n' + "".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    packed = {}
    if contents["modules"]:
        packed = {
            "contents": _packed(json.dumps(contents, allow_nan=False, separators=(",", ":")).encode()),
            "plotly": _packed(plotly),
            # Noisy cells hold no repeats, so looking for any would only take time.
            **{f"cells-{key}": _packed(each.tobytes(), zlib.Z_HUFFMAN_ONLY) for key, each in cells.items()},
        }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string((folder / "report.html").read_text("utf-8")).generate(
        **words,
        packed=packed,
        script=script,
        hashes=[
            base64.b64encode(hashlib.sha256(each).digest()).decode() for each in (script.encode(), plotly)
        ],
        style=(folder / "report.css").read_text("utf-8"),
    )


def _packed(data: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    packer = zlib.compressobj(3, strategy=strategy)
    return base64.b64encode(packer.compress(data) + packer.flush()).decode()

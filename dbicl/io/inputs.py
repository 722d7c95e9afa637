"""The files that a result or a command reads, none of which an output may replace."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from dbicl.io.location import Location
from dbicl.model.errors import InputError
from dbicl.model.matrix import SHEET, SOURCE

_PART = re.compile(r"(zarr\.json|/c/[\d/]+|(features|genes|barcodes)\.(tsv|txt))$")


def is_place(source: str) -> bool:
    return os.path.isabs(source) or bool(re.match(r"[\w:+]+://", source))


def assays_in(source: str) -> dict[str, str]:
    """Empty unless the recorded source is that of several assays."""
    return {} if is_place(source) else dict(re.findall(r"([^=]+)=(.+?)(?:, (?=[^=,]+=)|$)", source))


def recorded_inputs(attributes: Mapping[str, Any]) -> list[str]:
    source = str(attributes.get(SOURCE, ""))
    return list(filter(is_place, [source, *assays_in(source).values(), str(attributes.get(SHEET, ""))]))


def check_arguments(output: str, values: Iterable[Any]) -> None:
    """For a command, given the values of its other options."""
    texts = [each for value in values for each in (value if isinstance(value, tuple) else [value])]
    texts = [each for each in texts if isinstance(each, str)]
    paths = list(filter(None, [*texts, *(each.partition("=")[2] for each in texts)]))  # As in rna=PATH.
    for path in list(paths):
        with suppress(OSError, ValueError, KeyError), open(os.path.join(path, "zarr.json"), "rb") as root:
            paths += recorded_inputs(json.load(root)["attributes"])
    check_not_input(output, paths)


def check_not_input(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Links are followed, and the files of a Zarr store or a 10x folder are part of it."""
    target = Location.of(output)
    for each in map(Location.of, inputs):
        if not (target.is_local or each.is_local):
            is_input = target.source.rstrip("/") == each.source.rstrip("/")
        elif is_input := os.path.exists(target.url) and os.path.exists(each.url):
            is_within = os.path.realpath(target.url).startswith(os.path.realpath(each.url) + os.sep)
            is_input = (is_within and bool(_PART.search(target.url))) or os.path.samefile(
                target.url, each.url
            )
        if is_input:
            raise InputError(f"{target} is an input, so it is kept. Choose another name for the output.")

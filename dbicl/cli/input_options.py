"""The flags that say how to read a matrix, shared by every command that takes one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from dbicl.io.reading import FORMATS

_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "transpose": ("--transpose", {"is_flag": True, "help": "The table has samples as rows."}),
    "samples": ("--samples", {"metavar": "FILE", "help": "A sample sheet to join by label."}),
    "layer": ("--layer", {"metavar": "NAME", "help": "The AnnData layer, or the Zarr or NetCDF variable."}),
    "sheet": ("--sheet", {"metavar": "NAME", "help": "The sheet of a workbook."}),
    "na_values": (
        "--na-value",
        {"multiple": True, "metavar": "TEXT", "help": "Also means missing. Repeatable."},
    ),
    "id_column": (
        "--id-column",
        {"metavar": "COLUMN", "help": "The column of row labels: a name or a number."},
    ),
    "columns": (
        "--columns",
        {
            "multiple": True,
            "metavar": "PATTERN",
            "help": 'The samples, as "LFQ intensity *" or 5-16. Repeatable.',
        },
    ),
    "annotations": (
        "--annotation",
        {"multiple": True, "metavar": "COLUMN", "help": "A column that is not a sample. Repeatable."},
    ),
    "first_sample": ("--first-sample", {"metavar": "COLUMN", "help": "The column where the values begin."}),
    "header_line": ("--header-line", {"type": int, "metavar": "N", "help": "The header's line; 0 for none."}),
    "delimiter": (
        "--delimiter",
        {"metavar": "MARK", "help": "A character, or tab, comma, semicolon, space."},
    ),
    "decimal": ("--decimal", {"type": click.Choice([".", ","]), "help": "The decimal mark."}),
    "encoding": ("--encoding", {"metavar": "NAME", "help": "The encoding of text files.  [default: utf-8]"}),
    "format": ("--input-format", {"type": click.Choice(FORMATS), "help": "Where the name does not tell."}),
}


def input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and hand the command those given as ``reading``, keywords for ``open_matrix``."""

    @wraps(command)
    def with_reading(*args: Any, **kwargs: Any) -> Any:
        values = {name: kwargs.pop(f"reading_{name}") for name in _FLAGS}
        given = {
            name: value for name, value in values.items() if value not in (None, ()) and value is not False
        }
        return command(*args, reading=given, **kwargs)

    for name, (flag, settings) in reversed(_FLAGS.items()):
        click.option(flag, f"reading_{name}", **settings)(with_reading)
    return with_reading

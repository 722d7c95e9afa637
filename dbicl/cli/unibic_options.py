"""The flags of --method unibic."""

from pathlib import Path
from typing import Any

import click

from dbicl.cli.flag_values import flag

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

OPTIONS: list[click.Option] = [
    flag("-q --q", float, "Share of a row kept at each end. Without it, both of the paper's are searched."),
    flag("-r --r", int, "Ranks on each side of a row's median."),
    flag("--consistency", float, "Share of the columns that a row has in order."),
    flag("--column-error", float, "Share of the rows in which a column may be out of order."),
    flag("--max-overlap", float, "Share of a bicluster's cells that may lie in a better one."),
    flag(
        "--discrete",
        "classes ranks",
        "Whole numbers, with 0 for inactive. With ranks, 1 is highest and -1 lowest.",
        callback=lambda context, option, kind: True if kind == "classes" else kind,
    ),
    flag("--features", _FILE, "Search only the features that this file lists."),
    flag("--expand", None, "Add rows to these known biclusters.", metavar="RESULT.zarr"),
    flag("--pair-budget", int, "About the most row pairs to compare."),
    flag("--patience", int, "Stop after so many fruitless seeds."),
]


def defaults() -> dict[str, Any]:
    from dbicl.methods.unibic.options import UnibicOptions

    return vars(UnibicOptions())

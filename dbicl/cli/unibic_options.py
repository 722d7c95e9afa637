"""The flags of --method unibic."""

from pathlib import Path
from typing import Any

import click

OPTIONS: list[click.Option] = [
    click.Option(
        ["-q", "--q"],
        type=float,
        metavar="SHARE",
        help="Share of a row kept at each end. Without it, both of the paper's are searched.",
    ),
    click.Option(["-r", "--r"], type=int, metavar="N", help="Ranks on each side of a row's median."),
    click.Option(
        ["--consistency"],
        type=float,
        metavar="SHARE",
        help="Share of the columns that a row has in order.",
    ),
    click.Option(
        ["--column-error"],
        type=float,
        metavar="SHARE",
        help="Share of the rows in which a column may be out of order.",
    ),
    click.Option(
        ["--max-overlap"],
        type=float,
        metavar="SHARE",
        help="Share of a bicluster's cells that may lie in a better one.",
    ),
    click.Option(
        ["--discrete"],
        type=click.Choice(["classes", "ranks"]),
        callback=lambda context, option, kind: True if kind == "classes" else kind,
        help="Whole numbers, with 0 for inactive. With ranks, 1 is highest and -1 lowest.",
    ),
    click.Option(
        ["--features"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Search only the features that this file lists.",
    ),
    click.Option(["--expand"], metavar="RESULT.zarr", help="Add rows to these known biclusters."),
    click.Option(["--pair-budget"], type=int, metavar="N", help="About the most row pairs to compare."),
    click.Option(["--patience"], type=int, metavar="N", help="Stop after so many fruitless seeds."),
]


def defaults() -> dict[str, Any]:
    from dbicl.methods.unibic.options import UnibicOptions

    return vars(UnibicOptions())

"""The flags of --method unibic."""

from pathlib import Path

import click

OPTIONS: list[click.Option] = [
    click.Option(
        ["-q", "--q"],
        type=float,
        metavar="SHARE",
        help="unibic: share of a row kept at each end.  [default: both 0.5 and 15/columns]",
    ),
    click.Option(["-r", "--r"], type=int, metavar="N", help="unibic: ranks on each side of a row's median."),
    click.Option(
        ["--consistency"],
        type=float,
        metavar="SHARE",
        help="unibic: share of the columns that a row has in order.  [default: 0.85]",
    ),
    click.Option(
        ["--column-error"],
        type=float,
        metavar="SHARE",
        help="unibic: share of the rows in which a column may be out of order.  [default: 0.3]",
    ),
    click.Option(
        ["--max-overlap"],
        type=float,
        metavar="SHARE",
        help="unibic: share of a bicluster's cells that may lie in a better one.  [default: 0.5]",
    ),
    click.Option(
        ["--discrete"],
        type=click.Choice(["classes", "ranks"]),
        callback=lambda context, option, kind: True if kind == "classes" else kind,
        help="unibic: whole numbers, with 0 for inactive. With ranks, 1 is highest and -1 lowest.",
    ),
    click.Option(
        ["--features"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="unibic: search only the features that this file lists.",
    ),
    click.Option(
        ["--containing"], multiple=True, metavar="FEATURE", help="Search around this feature. Repeatable."
    ),
    click.Option(["--expand"], metavar="RESULT.zarr", help="unibic: add rows to these known biclusters."),
    click.Option(
        ["--pair-budget"], type=int, metavar="N", help="unibic: about the most row pairs to compare."
    ),
    click.Option(["--patience"], type=int, metavar="N", help="unibic: stop after so many fruitless seeds."),
]

"""The flags of ``dbicl run`` that become keywords of a search."""

from typing import Any

import click

from dbicl.cli import bicspam_options, unibic_options
from dbicl.cli.flag_values import count_or_share

SHARED_OPTIONS = [
    click.Option(["--min-rows"], type=count_or_share, metavar="N", help="A count, or a share such as 0.05."),
    click.Option(["--min-cols"], type=int, metavar="N", help="The fewest columns of a bicluster."),
    click.Option(["--max-biclusters"], type=int, metavar="N", help="The most to report."),
    click.Option(["--alpha"], type=float, help="Accepted chance of reporting anything in noise."),
    click.Option(
        ["--containing"],
        multiple=True,
        metavar="FEATURE",
        help="Only biclusters with this feature. Repeatable.",
    ),
    click.Option(
        ["--column-effects"],
        type=click.Choice(["auto", "keep", "subtract", "divide"]),
        help="What to do about depth or column offsets. Unless told, it decides.",
    ),
    click.Option(
        ["--min-count"], type=float, metavar="N", help="Set aside rows of counts with a lower mean."
    ),
    click.Option(["--batch"], metavar="ANNOTATION", help="Remove the effect of this sample annotation."),
    click.Option(
        ["--protect"], multiple=True, metavar="ANNOTATION", help="What --batch must not remove. Repeatable."
    ),
    click.Option(["--groups"], metavar="ANNOTATION", help="Average the samples that share this annotation."),
    click.Option(["--seed"], type=int, help="The same seed gives the same result."),
    click.Option(["--partition-rows"], type=int, metavar="N", help="Rows in each partition."),
]
_COVERED_ROWS = click.Option(
    ["--covered-rows"],
    type=int,
    metavar="N",
    help="Search hard enough to find a bicluster of this many rows.",
)
OWN_OPTIONS: dict[str, list[click.Option]] = {
    "find": [_COVERED_ROWS],
    "bicspam": bicspam_options.OPTIONS,
    "unibic": [_COVERED_ROWS, *unibic_options.OPTIONS],
}
METHODS = list(OWN_OPTIONS)
PAPERS_DEFAULTS = {"bicspam": bicspam_options.defaults, "unibic": unibic_options.defaults}
"""Each imports its method, which takes a second."""


def given_options(method: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were typed, so that the method's own defaults hold for the rest."""
    source = click.get_current_context().get_parameter_source
    given = {
        name: value for name, value in flags.items() if source(name) != click.core.ParameterSource.DEFAULT
    }
    allowed = {option.name for option in [*SHARED_OPTIONS, *OWN_OPTIONS[method]]}
    for other, options in OWN_OPTIONS.items():
        for option in options:
            if option.name in given.keys() - allowed:
                raise click.UsageError(f"{option.opts[0]} is an option of --method {other}, not of {method}.")
    return given

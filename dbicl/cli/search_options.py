"""The flags of ``dbicl run`` that become keywords of a search."""

from typing import Any

import click

from dbicl.cli import bicspam_options, unibic_options
from dbicl.cli.flag_values import count_or_share, flag, typed

SHARED_OPTIONS = [
    flag("--min-rows", count_or_share, "The fewest rows: a count, or a share such as 0.05.", metavar="N"),
    flag("--min-cols", int, "The fewest columns of a bicluster.", metavar="N"),
    flag("--max-biclusters", int, "The most to report.", metavar="N"),
    flag("--alpha", float, "Accepted chance of reporting anything in noise."),
    flag("--containing", str, "Only biclusters with this gene. Repeatable.", metavar="GENE", multiple=True),
    flag("--column-effects", "auto keep subtract divide", "For depth or column offsets.  [default: auto]"),
    flag("--min-count", float, "Set aside rows of counts with a lower mean.", metavar="N"),
    flag("--batch", str, "Remove the effect of this sample annotation.", metavar="ANNOTATION"),
    flag("--protect", str, "What --batch must not remove. Repeatable.", metavar="ANNOTATION", multiple=True),
    flag("--groups", str, "Average the samples that share this annotation.", metavar="ANNOTATION"),
    flag("--seed", int, "The same seed gives the same result."),
    flag("--partition-rows", int, "Rows in each partition.", metavar="N"),
]
_COVERED_ROWS = flag("--covered-rows", int, "Search hard enough to find a bicluster of N rows.", metavar="N")
OWN_OPTIONS: dict[str, list[click.Option]] = {
    "find": [_COVERED_ROWS],
    "bicspam": bicspam_options.OPTIONS,
    "unibic": [_COVERED_ROWS, *unibic_options.OPTIONS],
}
METHODS = list(OWN_OPTIONS)
PAPERS_DEFAULTS = {"bicspam": bicspam_options.defaults, "unibic": unibic_options.defaults}
"""Each imports its method, which takes a second."""


def given_options(method: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were typed, which must all be the method's."""
    given = typed(flags)
    allowed = {option.name for option in [*SHARED_OPTIONS, *OWN_OPTIONS[method]]}
    for other, options in OWN_OPTIONS.items():
        for option in options:
            if option.name in given.keys() - allowed:
                raise click.UsageError(f"{option.opts[0]} is an option of --method {other}, not of {method}.")
    return given

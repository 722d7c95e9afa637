"""The flags of --method bicspam."""

from typing import Any

import click

from dbicl.cli.flag_values import count_or_share, flag

_CONTEXTS = "rows columns overall"


OPTIONS: list[click.Option] = [
    flag("--preset", "default paper dynamic", "What sets the options that are not given."),
    flag("--coherence", "rows columns", "Whether rows share an order of columns, as usual, or the reverse."),
    flag("--symmetries", "none rows columns", "Let each row, or each column, count negated."),
    flag("--normalise", "none zscore scale rank", "How to normalise."),
    flag("--normalise-by", _CONTEXTS, "Within what to normalise."),
    flag("--outliers", float, "Mask cells this many robust SDs out."),
    flag("--discretise", "none range depth gaussian poisson", "How to cut values into items."),
    flag("--discretise-by", _CONTEXTS, "Within what to cut."),
    flag("--n-items", int, "Items in an alphabet, by default columns / 4. Repeatable.", multiple=True),
    flag("--boundary", float, "How near a cut-off a value takes two items."),
    flag("--missing", "restrictive delta relaxed drop-rows drop-columns", "What a missing cell supports."),
    flag("--delta", float, "SDs around the estimate of a missing cell."),
    flag("--kind", "all closed maximal", "Which patterns to mine."),
    flag("--ties", "strict or xor", "How to read tied cells."),
    flag("--support", count_or_share, "Mine exactly at this count or share of rows.", metavar="N"),
    flag("--stop-biclusters", int, "Support falls until there are this many biclusters."),
    flag("--stop-coverage", float, "Support falls until biclusters cover this share of the cells."),
    flag("--epsilon", float, "Mine a sample, at a support lowered by this share."),
    flag("--risk", float, "The chance that sampling misses a given pattern."),
    flag("--max-patterns", int, "Stop exact mining past this many patterns."),
    flag("--max-memory", None, "Stop exact mining past this size of result.", metavar="SIZE"),
    flag("--max-steps", float, "Stop exact mining past this much work."),
    flag("--merge", "overlap homogeneity none", "When to unite biclusters."),
    flag("--overlap", float, "The share of the smaller's cells for a merger."),
    flag("--homogeneity", float, "The least 1 - MSR for mergers and greedy steps."),
    flag(
        "--extend",
        "statistical greedy support none",
        "How to add rows and columns. Repeatable.",
        multiple=True,
    ),
    flag("--filter", "statistical greedy remine none", "How to drop them. Repeatable.", multiple=True),
    flag("--exclusive", "none rows columns cells", "What no two biclusters may share."),
    flag("--exhaustive", "none rows columns both", "What must all be in some bicluster."),
]


def defaults() -> dict[str, Any]:
    """Those that depend on the data are left out. Other presets change some."""
    from dbicl.methods.bicspam.options import PAPER_BOUNDARY, settle
    from dbicl.methods.mining.options import DEFAULT_RISK

    settled = {name: value for group in settle("default", {}, None) for name, value in vars(group).items()}
    return settled | {"ties": None, "boundary": PAPER_BOUNDARY, "risk": DEFAULT_RISK}

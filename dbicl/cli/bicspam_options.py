"""The flags of --method bicspam."""

from typing import Any

import click

from dbicl.cli.flag_values import count_or_share

_CONTEXTS = "rows columns overall"


def _flag(name: str, kind: Any, meaning: str, **settings: Any) -> click.Option:
    """A ``kind`` that is text lists the choices."""
    kind = click.Choice(kind.split()) if isinstance(kind, str) else kind
    return click.Option([f"--{name}"], type=kind, help=meaning, **settings)


OPTIONS: list[click.Option] = [
    _flag("preset", "default paper dynamic", "What sets the options that are not given."),
    _flag("coherence", "rows columns", "Whether rows share an order of columns, as usual, or the reverse."),
    _flag("symmetries", "none rows columns", "Let each row, or each column, count negated."),
    _flag("normalise", "none zscore scale rank", "How to normalise."),
    _flag("normalise-by", _CONTEXTS, "Within what to normalise."),
    _flag("outliers", float, "Mask cells this many robust SDs out."),
    _flag("discretise", "none range depth gaussian poisson", "How to cut values into items."),
    _flag("discretise-by", _CONTEXTS, "Within what to cut."),
    _flag(
        "n-items",
        int,
        "The size of an alphabet, by default a quarter of the columns. Repeatable.",
        multiple=True,
    ),
    _flag("boundary", float, "How near a cut-off a value takes two items."),
    _flag("missing", "restrictive delta relaxed drop-rows drop-columns", "What a missing cell supports."),
    _flag("delta", float, "SDs around the estimate of a missing cell."),
    _flag("kind", "all closed maximal", "Which patterns to mine."),
    _flag("ties", "strict or xor", "How to read tied cells."),
    _flag("support", count_or_share, "Mine exactly at this count or share of rows.", metavar="N"),
    _flag("stop-biclusters", int, "Support falls until there are this many biclusters."),
    _flag("stop-coverage", float, "Support falls until biclusters cover this share of the cells."),
    _flag("epsilon", float, "Mine a sample, at a support lowered by this share."),
    _flag("risk", float, "The chance that sampling misses a given pattern."),
    _flag("max-patterns", int, "Stop exact mining past this many patterns."),
    _flag("max-memory", None, "Stop exact mining past this size of result.", metavar="SIZE"),
    _flag("max-steps", float, "Stop exact mining past this much work."),
    _flag("merge", "overlap homogeneity none", "When to unite biclusters."),
    _flag("overlap", float, "The share of the smaller's cells for a merger."),
    _flag("homogeneity", float, "The least 1 - MSR for mergers and greedy steps."),
    _flag(
        "extend", "statistical greedy support none", "How to add rows and columns. Repeatable.", multiple=True
    ),
    _flag("filter", "statistical greedy remine none", "How to drop them. Repeatable.", multiple=True),
    _flag("exclusive", "none rows columns cells", "What no two biclusters may share."),
    _flag("exhaustive", "none rows columns both", "What must all be in some bicluster."),
]


def defaults() -> dict[str, Any]:
    """Those that depend on the data are left out. Other presets change some."""
    from dbicl.methods.bicspam.options import PAPER_BOUNDARY, settle
    from dbicl.methods.mining.options import DEFAULT_RISK

    settled = {name: value for group in settle("default", {}, None) for name, value in vars(group).items()}
    return settled | {"ties": None, "boundary": PAPER_BOUNDARY, "risk": DEFAULT_RISK}

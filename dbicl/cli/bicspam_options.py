"""The flags of --method bicspam."""

from typing import Any

import click

from dbicl.cli.flag_values import count_or_share

_CONTEXTS = "rows columns overall"


def _flag(name: str, kind: Any, meaning: str, **settings: Any) -> click.Option:
    """A ``kind`` that is text lists the choices."""
    kind = click.Choice(kind.split()) if isinstance(kind, str) else kind
    return click.Option([f"--{name}"], type=kind, help=f"bicspam: {meaning}", **settings)


OPTIONS: list[click.Option] = [
    _flag("preset", "default paper dynamic", "what sets the options that are not given."),
    _flag("coherence", "rows columns", "which of the two share an order of the other.  [default: rows]"),
    _flag("symmetries", "none rows columns", "let each row, or each column, count negated."),
    _flag("normalise", "none zscore scale rank", "how to normalise."),
    _flag("normalise-by", _CONTEXTS, "within what to normalise.  [default: rows]"),
    _flag("outliers", float, "mask cells this many robust SDs out.  [default: 5]"),
    _flag("discretise", "none range depth gaussian poisson", "how to cut values into items."),
    _flag("discretise-by", _CONTEXTS, "within what to cut.  [default: overall]"),
    _flag("n-items", int, "the size of an alphabet. Repeatable.  [default: columns / 4]", multiple=True),
    _flag("boundary", float, "how near a cut-off a value takes two items.  [default: 0.1]"),
    _flag("missing", "restrictive delta relaxed drop-rows drop-columns", "what a missing cell supports."),
    _flag("delta", float, "SDs around the estimate of a missing cell.  [default: 0.5]"),
    _flag("kind", "all closed maximal", "which patterns to mine.  [default: closed]"),
    _flag("ties", "strict or xor", "how to read tied cells."),
    _flag("support", count_or_share, "mine exactly at this count or share of rows.", metavar="N"),
    _flag("stop-biclusters", int, "support falls until there are this many.  [default: 50]"),
    _flag("stop-coverage", float, "or until they cover this share of the cells.  [default: 0.1]"),
    _flag("epsilon", float, "mine a sample, at a support lowered by this share."),
    _flag("risk", float, "the chance that sampling misses a given pattern.  [default: 0.01]"),
    _flag("max-patterns", int, "stop exact mining past this many patterns.  [default: 1000000]"),
    _flag("max-memory", None, "or past this size of result.  [default: 2GB]", metavar="SIZE"),
    _flag("max-steps", float, "or past this much work.  [default: 1e11]"),
    _flag("merge", "overlap homogeneity none", "when to unite biclusters.  [default: overlap]"),
    _flag("overlap", float, "the share of the smaller's cells for a merger.  [default: 0.8]"),
    _flag("homogeneity", float, "the least 1 - MSR for mergers and greedy steps.  [default: 0.75]"),
    _flag(
        "extend", "statistical greedy support none", "how to add rows and columns. Repeatable.", multiple=True
    ),
    _flag("filter", "statistical greedy remine none", "how to drop them. Repeatable.", multiple=True),
    _flag("exclusive", "none rows columns cells", "what no two biclusters may share."),
    _flag("exhaustive", "none rows columns both", "what must all be in some bicluster."),
]

"""Numbers and labels as text for people."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

_LONGEST_LABEL = 24


def p_text(log10_p: float) -> str:
    """A p-value from its logarithm, which may be far below the smallest float."""
    if math.isnan(log10_p):
        return "–"
    if log10_p > -3 or math.isinf(log10_p):
        return f"{10 ** min(log10_p, 0):.2g}"
    mantissa, _, carry = f"{10 ** (log10_p % 1):.0e}".partition("e")
    return f"{mantissa}e{math.floor(log10_p) + int(carry)}"


def shorten(label: Any, longest: int = _LONGEST_LABEL) -> str:
    """One printable line of at most ``longest`` characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    return text if len(text) <= longest else text[: longest - 1] + "…"


def printable(lines: Sequence[str]) -> str:
    """The lines as one text, without the control characters by which a label could command a terminal."""
    return "\n".join(shorten(line, len(line)).rstrip() for line in lines)


def short_names(names: Sequence[str], longest: int) -> list[str]:
    """Names of at most ``longest`` characters where they can be, and as distinct as they came."""
    names = [shorten(name, len(name)) for name in names]
    n_distinct = len(set(names))
    if max(map(len, names), default=0) <= longest:
        return names
    if n_distinct > 1:
        # What all share tells none apart. A few of its characters stay, so that a number keeps its zeros.
        head = max(0, _n_shared(names) - 3)
        tail = max(0, _n_shared([name[head:][::-1] for name in names]) - 3)
        names = ["…" * bool(head) + name[head : len(name) - tail] + "…" * bool(tail) for name in names]
    for length in range(longest, max(map(len, names)), 4):
        end = length // 2
        cut = [name if len(name) <= length else f"{name[: length - end - 1]}…{name[-end:]}" for name in names]
        if len(set(cut)) == n_distinct:
            return cut
    return names


def _n_shared(names: Sequence[str]) -> int:
    return len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))])


def natural(text: str) -> list[Any]:
    """A key that sorts "day 2" before "day 10"."""
    parts = re.split(r"(^-\d+(?:\.\d+)?|\d+(?:\.\d+)?)", text)
    return [[float(part) if place % 2 else part.casefold() for place, part in enumerate(parts)], text]


def term_name(term: Any, description: Any) -> str:
    """A gene set's name, or its description where the name is only an accession such as GO:0006412."""
    is_accession = re.fullmatch(r"[A-Za-z-]{1,6}[:_-]?\d{3,}", str(term))
    readable = isinstance(description, str) and description and "://" not in description
    return description if is_accession and readable else str(term)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

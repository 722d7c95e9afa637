"""Numbers and labels as text for people."""

import math
import re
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


def term_name(term: Any, description: Any) -> str:
    """A gene set's name, or its description where the name is only an accession such as GO:0006412."""
    is_accession = re.fullmatch(r"[A-Za-z-]{1,6}[:_-]?\d{3,}", str(term))
    readable = isinstance(description, str) and description and "://" not in description
    return description if is_accession and readable else str(term)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""Measured values that know how to print themselves, and the targets that they are held to."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real


def rounded(value: float) -> str:
    """Three significant digits, never in exponent form."""
    if not math.isfinite(value) or value == 0:
        return f"{value:g}"
    decimals = 2 - math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{max(0, decimals)}f}"


class Seconds(float):
    def __str__(self) -> str:
        return f"{rounded(self * 1000)} ms" if self < 0.9995 else f"{rounded(self)} s"


class Bytes(float):
    def __str__(self) -> str:
        return f"{rounded(self / 1e6)} MB" if self < 1e9 else f"{rounded(self / 1e9)} GB"


class Ratio(float):
    def __str__(self) -> str:
        return f"{rounded(self)}×"


class Share(float):
    def __str__(self) -> str:
        return f"{self * 100:.1f}%".replace(".0%", "%")


class Capped(Seconds):
    """The time at which an unfinished run was stopped."""

    def __str__(self) -> str:
        return f"> {super().__str__()}"


class LowerBound(Ratio):
    def __str__(self) -> str:
        return f"> {super().__str__()}"


def ratio(numerator: float | None, denominator: float | None) -> Ratio | None:
    """A lower bound where the numerator was capped, and None where a side is absent."""
    if numerator is None or denominator is None or isinstance(denominator, Capped):
        return None
    return (LowerBound if isinstance(numerator, Capped) else Ratio)(numerator / denominator)


def text(value: object) -> str:
    if value is None:
        return "not measured"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Seconds | Bytes | Ratio | Share):
        return str(value)
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:.3f}" if abs(value) <= 1 else rounded(float(value))
    if isinstance(value, tuple):
        return " × ".join(map(text, value))
    return str(value)


@dataclass(frozen=True)
class Check:
    """A figure beside its target. ``met`` is None where the run could not decide."""

    value: object
    target: str
    met: bool | None

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: "undecided"}[self.met]
        return f"{text(self.value)} ({self.target}: {verdict})"


def _check(value: float | None, sign: str, target: float, passes: Callable[[float, float], bool]) -> Check:
    if isinstance(value, Seconds):
        shown = str(Seconds(target))
    elif isinstance(value, Bytes | Share):
        shown = str(type(value)(target))
    else:
        shown = f"{target:g}{'×' if isinstance(value, Ratio) else ''}"
    # A lower bound that is below the target says nothing either way.
    undecided = value is None or (isinstance(value, Capped | LowerBound) and value < target)
    return Check(value, f"{sign} {shown}", None if undecided else bool(passes(value, target)))


def at_least(value: float | None, target: float) -> Check:
    return _check(value, "≥", target, operator.ge)


def at_most(value: float | None, target: float) -> Check:
    return _check(value, "≤", target, operator.le)


def holds(condition: object) -> Check:
    return Check(bool(condition), "required", bool(condition))

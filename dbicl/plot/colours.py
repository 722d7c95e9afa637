"""The colours of annotations. They depend on the annotation alone, so they are the same in every figure."""

import colorsys
import re
import zlib
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from dbicl.analysis.traits import read_trait
from dbicl.model.arrays import Array
from dbicl.model.matching import is_known

# Okabe and Ito's colours, then Paul Tol's muted ones. Both stay apart under colour blindness.
# They are in an order in which neighbours differ most, as an annotation takes a run of them.
PALETTE = (
    *("#E69F00", "#0072B2", "#CC79A7", "#009E73", "#F0E442", "#D55E00", "#56B4E9"),
    *("#882255", "#DDCC77", "#332288", "#44AA99", "#AA4499", "#88CCEE", "#117733"),
)
RISING, FALLING = "#D55E00", "#0072B2"
_RAMP_ENDS = "#3F007D", "#00441B", "#7F2704", "#08306B"
_GOLDEN_TURN = 0.381966


@dataclass(frozen=True, eq=False)
class Groups:
    """An annotation that sorts the samples into groups."""

    name: str
    levels: list[str]
    codes: Array
    """Each sample's place in ``levels``, or -1 if it is unknown."""

    @classmethod
    def of(cls, name: str, values: Array) -> Self:
        known = is_known(values)
        texts = [f"{each:g}" if isinstance(each, float) else str(each) for each in values.tolist()]
        levels = sorted(set(np.array(texts, object)[known]), key=natural)
        return cls(name, levels, np.where(known, pd.Index(levels, dtype=object).get_indexer(texts), -1))

    @property
    def colours(self) -> list[str]:
        first, count = _turn(self.name), len(self.levels)
        if count <= len(PALETTE):
            return [PALETTE[(first + place) % len(PALETTE)] for place in range(count)]
        # No palette tells so many apart, but neighbours can differ, and every group can have a colour.
        shades = (
            colorsys.hls_to_rgb(place * _GOLDEN_TURN % 1, (0.35, 0.52, 0.7)[place % 3], 0.7)
            for place in range(count)
        )
        return ["#" + bytes(round(255 * part) for part in shade).hex() for shade in shades]


@dataclass(frozen=True, eq=False)
class Measure:
    """An annotation that is a number, or NaN."""

    name: str
    numbers: Array

    @property
    def colours(self) -> list[str]:
        """Of the least and of the greatest."""
        return ["#EEEEF2", _RAMP_ENDS[_turn(self.name) % len(_RAMP_ENDS)]]


Annotation: TypeAlias = Groups | Measure


class OnOff(Groups):
    @property
    def colours(self) -> list[str]:
        return ["#DDDDDD", "#222222"]


def as_annotation(name: str, values: Array) -> Annotation:
    """As the tests read it: "[Not Available]" is missing, and batches 1 to 5 are groups."""
    trait = read_trait(name, values, asked=True)
    if trait.codes is not None:
        return Groups.of(name, np.array([*trait.levels, ""], object)[trait.codes])
    return Groups.of(name, values) if trait.numbers is None else Measure(name, trait.numbers)


def _turn(name: str) -> int:
    """Where in a palette an annotation starts, so that the strips of one figure tend to differ."""
    return zlib.crc32(name.encode(errors="replace"))


def natural(text: str) -> list[Any]:
    """Sorts "day 2" before "day 10"."""
    parts = re.split(r"(^-\d+(?:\.\d+)?|\d+(?:\.\d+)?)", text)
    return [[float(part) if place % 2 else part.casefold() for place, part in enumerate(parts)], text]

"""The options that only UniBic has."""

from dataclasses import dataclass
from typing import NamedTuple

from dbicl.methods.unibic.granulation import NO_SEPARATION
from dbicl.model.errors import InputError
from dbicl.model.options import FEWEST_ROWS, check_choice, check_count, check_share
from dbicl.select.shortlist import MOST_COVERED

TAIL_COLS = 15
"""The paper's setting for real data keeps this many cells at each end of a row, in as many ranks."""


class Setting(NamedTuple):
    q: float
    r: int


@dataclass(frozen=True)
class UnibicOptions:
    q: float | None = None
    r: int | None = None
    consistency: float = 0.85
    column_error: float = 0.3
    max_overlap: float = MOST_COVERED
    discrete: bool | str = False
    pair_budget: int | None = None
    patience: int | None = None
    covered_rows: int | None = None

    def __post_init__(self) -> None:
        if self.q is not None:
            check_share("q", self.q, most=NO_SEPARATION)
        for name in ("r", "pair_budget", "patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        if self.covered_rows is not None:
            check_count("covered_rows", self.covered_rows, FEWEST_ROWS)
        check_share("consistency", self.consistency)
        if self.consistency <= 0.5:
            raise InputError(f"consistency must be above 0.5 and at most 1, not {self.consistency!r}.")
        check_share("column_error", self.column_error, most=0.5, zero=True)
        check_share("max_overlap", self.max_overlap, zero=True)
        check_choice("discrete", self.discrete, (False, True, "ranks"))
        if self.discrete and (self.q is not None or self.r is not None):
            raise InputError("Discrete input is neither separated nor granulated: leave out q and r.")

    @property
    def is_plain(self) -> bool:
        """Whether the user leaves it open what a bicluster must look like."""
        shaping = "q", "r", "consistency", "column_error", "discrete"
        return all(getattr(self, name) == getattr(UnibicOptions, name) for name in shaping)

    def settings(self, n_cols: int) -> list[Setting]:
        """The preprocessings to search under. Without ``q``, both of the paper's."""
        whole = Setting(NO_SEPARATION, self.r or n_cols)
        q = TAIL_COLS / n_cols if self.q is None else self.q
        if self.discrete or q >= NO_SEPARATION:
            return [whole]
        tails = Setting(q, self.r or TAIL_COLS)
        return [whole, tails] if self.q is None else [tails]

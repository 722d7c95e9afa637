"""Options that mean the same in every method, and the checks that all options go through."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

from dbicl.model.errors import InputError

FEWEST_ROWS = 2
FEWEST_COLS = 2
MOST_MODULES = 10_000
"""The default ``max_biclusters`` of ``find``, which a whole transcriptome does not reach."""


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_share(name: str, value: object, *, most: float = 1.0, zero: bool = False) -> None:
    """Require a number in (0, most], or in [0, most] with ``zero``."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    share = float(value) if isinstance(value, Real) and is_number else math.nan
    if not (0 < share <= most or (zero and share == 0)):
        lowest = "at least 0" if zero else "above 0"
        raise InputError(f"{name} must be {lowest} and at most {most:g}, not {value!r}.")


def check_amount(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


@dataclass(frozen=True)
class SearchOptions:
    """``None`` for ``min_rows`` or ``min_cols`` leaves the choice to the method."""

    min_rows: int | float | None = None
    min_cols: int | None = None
    max_biclusters: int = 100
    alpha: float = 0.01
    seed: int = 0
    partition_rows: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.min_rows, Integral):
            check_count("min_rows", self.min_rows, 1)
        elif self.min_rows is not None:
            check_share("min_rows as a share of the rows", self.min_rows)
        if self.min_cols is not None:
            check_count("min_cols", self.min_cols, 1)
        if self.partition_rows is not None:
            check_count("partition_rows", self.partition_rows, 1)
        check_count("max_biclusters", self.max_biclusters, 1)
        check_count("seed", self.seed, 0)
        check_share("alpha", self.alpha)

    def fewest_rows(self, n_rows: int, default: int = FEWEST_ROWS) -> int:
        """``min_rows`` as a count."""
        if self.min_rows is None:
            return default
        if isinstance(self.min_rows, Integral):
            return int(self.min_rows)
        # Rounding first keeps 0.07 * 100 from becoming 8.
        return max(1, math.ceil(round(self.min_rows * n_rows, 6)))

    def check_shape(self, n_rows: int, n_cols: int) -> None:
        if n_rows < FEWEST_ROWS or n_cols < FEWEST_COLS:
            raise InputError(
                f"The matrix is {n_rows} × {n_cols}: too few rows or columns. "
                f"A search needs at least {FEWEST_ROWS} rows and {FEWEST_COLS} columns."
            )
        if self.fewest_rows(n_rows) > n_rows:
            raise InputError(f"min_rows is {self.min_rows}, but the matrix has only {n_rows} rows.")
        if (self.min_cols or 0) > n_cols:
            raise InputError(f"min_cols is {self.min_cols}, but the matrix has only {n_cols} columns.")

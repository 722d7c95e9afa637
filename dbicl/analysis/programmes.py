"""The latent structure of a simulation: broad axes that most genes follow, and programmes of a few."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbicl.analysis.layout import deal_signs
from dbicl.model.arrays import Array
from dbicl.model.candidate import GRADED, ON_OFF, Candidate
from dbicl.model.errors import InputError

_USUAL_ROWS = 8, 150
_FEWEST_ON = 4
_MOST_ON_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Programme:
    rows: Array
    loadings: Array
    """What each row gains, in SDs of its background, for each unit of ``activity``. Negative if reversed."""
    activity: Array
    """For every sample: N(0, 1) if graded, else 0 for off and 2 for on."""
    kind: str

    def within(self, start: int, stop: int) -> Self:
        inside = slice(*np.searchsorted(self.rows, [start, stop]))
        return replace(self, rows=self.rows[inside], loadings=self.loadings[inside])

    def as_truth(self) -> Candidate:
        cols = np.argsort(self.activity, kind="stable")
        levels = (self.activity[cols] > 0).astype(np.int32) if self.kind == ON_OFF else None
        signs, moved = np.sign(self.loadings).astype(np.int8), np.abs(self.loadings) * self.activity.std()
        return Candidate(self.rows, signs, cols, levels, weights=moved / np.hypot(moved, 1), kind=self.kind)


def usual_sizes(count: int, shape: tuple[int, int], rng: np.random.Generator) -> list[tuple[int, int | None]]:
    """Graded and on/off by turns. Small ones are the most common, as they are in cells."""

    def draw(low: float, high: float) -> int:
        return max(1, round(np.exp(rng.uniform(np.log(min(low, high)), np.log(high)))))

    most_rows = min(_USUAL_ROWS[1], shape[0] / max(1, 2 * count))
    fewest_on = max(_FEWEST_ON, shape[1] / 50)
    return [
        (draw(_USUAL_ROWS[0], most_rows), draw(fewest_on, _MOST_ON_SHARE * shape[1]) if number % 2 else None)
        for number in range(count)
    ]


def lay_out_programmes(
    shape: tuple[int, int],
    sizes: Sequence[tuple[int, int | None]],
    taken: Array,
    strength: float,
    reversed_rows: float,
    rng: np.random.Generator,
) -> list[Programme]:
    """Each size is the rows, and the samples that are on or None. No row is in two, or in ``taken``."""
    if not sizes:
        return []
    needed = sum(n_rows for n_rows, _ in sizes)
    if needed + len(taken) > shape[0]:
        raise InputError(f"These programmes need {needed} rows, but only {shape[0] - len(taken)} are free.")
    free = rng.choice(shape[0], needed + len(taken), replace=False)
    free, signs, programmes = free[~np.isin(free, taken)], np.zeros(shape[0], np.int8), []
    for n_rows, n_on in sizes:
        if n_on is not None and n_on >= shape[1]:
            raise InputError(f"A programme that is on in {n_on} samples is off in none of the {shape[1]}.")
        rows, free = np.sort(free[:n_rows]), free[n_rows:]
        deal_signs(signs, rows, reversed_rows, rng)
        loadings = signs[rows] * strength * rng.uniform(0.7, 1.3, n_rows)
        if n_on is None:
            programmes.append(Programme(rows, loadings, rng.standard_normal(shape[1]), GRADED))
        else:
            programmes.append(Programme(rows, loadings, 2.0 * (rng.permutation(shape[1]) < n_on), ON_OFF))
    return programmes


def along_axes(axes: Array, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """What the axes add to each row, and the SD that is left for its own noise if the sum is to have 1."""
    loadings = rng.standard_normal((n_rows, len(axes))) / np.sqrt(np.arange(1, len(axes) + 1))
    loadings *= rng.uniform(0.1, 1.0, (n_rows, 1))
    own = 1 / np.sqrt(1 + (loadings**2).sum(axis=1, keepdims=True))
    # einsum sums in one order on every machine, which a BLAS product does not.
    return np.einsum("ra,as->rs", loadings * own, axes), own

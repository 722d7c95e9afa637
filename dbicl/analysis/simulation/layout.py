"""Where a simulation plants its orders and programmes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import GRADED, ON_OFF, ORDER, Candidate
from dbicl.model.errors import InputError

_USUAL_ROWS = 8, 150
_FEWEST_ON = 4
_MOST_ON_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Block:
    """One planted order or programme."""

    rows: Array
    loadings: Array
    """An order's signs. In a programme, the SDs that each row gains for each unit of ``profile``."""
    cols: Array
    """In pattern order."""
    profile: Array
    """Its rising values on ``cols``. A programme's are N(0, 1) if graded, else 0 for off and 2 for on."""
    kind: str = ORDER
    group: int = 0
    """Orders that share cells form a group, with one profile and one sign for each row."""

    def within(self, start: int, stop: int, origin: int = 0) -> Self:
        inside = slice(*np.searchsorted(self.rows, [start, stop]))
        return replace(self, rows=self.rows[inside] - origin, loadings=self.loadings[inside])

    def as_truth(self) -> Candidate:
        levels = np.unique(self.profile, return_inverse=True)[1]
        moved = np.abs(self.loadings) * self.profile.std()
        weights = None if self.kind == ORDER else moved / np.hypot(moved, 1)
        signs = np.sign(self.loadings)
        return Candidate(self.rows, signs, self.cols, levels, weights=weights, kind=self.kind)


def lay_out_orders(
    shape: tuple[int, int],
    sizes: Sequence[tuple[int, int]],
    overlap: tuple[int, int] | None,
    reversed_rows: float,
    shuffle: bool,
    uniform: bool,
    rng: np.random.Generator,
) -> list[Block]:
    """Each block shares ``overlap`` rows and columns with the one before; None leaves that to chance."""
    rows, cols = (
        _place(name, shape[axis], [size[axis] for size in sizes], overlap and overlap[axis], shuffle, rng)
        for axis, name in enumerate(("rows", "columns"))
    )
    groups = _groups(rows, cols)
    if overlap == (0, 0) and len(set(groups)) < len(groups):
        raise InputError(
            f"{len(sizes)} biclusters of these sizes do not fit apart in {shape[0]} × {shape[1]}. "
            "Plant fewer or smaller ones, or set overlap to 'random'."
        )
    blocks = {}
    for group in sorted(set(groups)):
        base = draw_background(rng, shape[1], uniform)
        signs = np.zeros(shape[0], np.int8)
        for index in (index for index, each in enumerate(groups) if each == group):
            _deal_signs(signs, rows[index], reversed_rows, rng)
            order = cols[index][np.argsort(base[cols[index]])]
            blocks[index] = Block(rows[index], signs[rows[index]], order, base[order], ORDER, group)
    return [blocks[index] for index in range(len(sizes))]


def lay_out_programmes(
    shape: tuple[int, int],
    sizes: Sequence[tuple[int, int | None]],
    taken: Array,
    strength: float,
    reversed_rows: float,
    rng: np.random.Generator,
) -> list[Block]:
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
        _deal_signs(signs, rows, reversed_rows, rng)
        loadings = signs[rows] * strength * rng.uniform(0.7, 1.3, n_rows)
        activity = rng.standard_normal(shape[1]) if n_on is None else 2.0 * (rng.permutation(shape[1]) < n_on)
        cols = np.argsort(activity, kind="stable")
        programmes.append(Block(rows, loadings, cols, activity[cols], GRADED if n_on is None else ON_OFF))
    return programmes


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


def draw_background(rng: np.random.Generator, size: int | tuple[int, ...], uniform: bool) -> Array:
    return rng.uniform(-1, 1, size) if uniform else rng.standard_normal(size)


def _place(
    name: str, length: int, sizes: list[int], overlap: int | None, shuffle: bool, rng: np.random.Generator
) -> list[Array]:
    """Sorted positions along one axis: in a chain where the blocks fit, else each drawn on its own."""
    if not sizes:
        return []
    if max(sizes) > length:
        raise InputError(f"A bicluster of {max(sizes)} {name} does not fit in a matrix of {length} {name}.")
    if overlap and overlap >= min(sizes):
        raise InputError(f"overlap must be under the smallest size, {min(sizes)} {name}, not {overlap}.")
    needed = sum(sizes) - (overlap or 0) * (len(sizes) - 1)
    if overlap and needed > length:
        raise InputError(f"These overlapping biclusters need {needed} {name}, but the matrix has {length}.")
    if overlap is None or needed > length:
        if shuffle:
            return [np.sort(rng.choice(length, size, replace=False)) for size in sizes]
        return [np.arange(size) + rng.integers(length - size + 1) for size in sizes]
    positions = rng.choice(length, needed, replace=False) if shuffle else np.arange(needed)
    starts = np.cumsum([0, *(size - overlap for size in sizes[:-1])])
    return [np.sort(positions[start : start + size]) for start, size in zip(starts, sizes, strict=True)]


def _groups(rows: list[Array], cols: list[Array]) -> list[int]:
    groups = list(range(len(rows)))
    for later in range(len(rows)):
        for earlier in range(later):
            joined, kept = groups[later], groups[earlier]
            if joined != kept and all(np.isin(axis[earlier], axis[later]).any() for axis in (cols, rows)):
                groups = [kept if group == joined else group for group in groups]
    return groups


def _deal_signs(signs: Array, rows: Array, reversed_rows: float, rng: np.random.Generator) -> None:
    """Give a sign to each of ``rows`` that has none, so that the wanted count or share is reversed."""
    wanted = int(reversed_rows) if isinstance(reversed_rows, Integral) else round(reversed_rows * len(rows))
    if wanted > len(rows):
        raise InputError(f"reversed_rows is {wanted}, but a bicluster has only {len(rows)} rows.")
    free = rows[signs[rows] == 0]
    lacking = min(len(free), max(0, wanted - int((signs[rows] < 0).sum())))
    signs[free] = 1
    signs[rng.choice(free, lacking, replace=False)] = -1

"""Where a simulation plants its biclusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.errors import InputError


@dataclass(frozen=True, eq=False)
class Block:
    """One planted bicluster."""

    rows: Array
    signs: Array
    cols: Array
    """In pattern order."""
    base: Array
    """The base row's values on ``cols``, which rise."""
    group: int
    """Blocks that share cells form a group, with one base row and one sign for each row."""

    def within(self, start: int, stop: int) -> Self:
        inside = slice(*np.searchsorted(self.rows, [start, stop]))
        return replace(self, rows=self.rows[inside], signs=self.signs[inside])


def lay_out(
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
            deal_signs(signs, rows[index], reversed_rows, rng)
            order = cols[index][np.argsort(base[cols[index]])]
            blocks[index] = Block(rows[index], signs[rows[index]], order, base[order], group)
    return [blocks[index] for index in range(len(sizes))]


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
        raise InputError(
            f"overlap must be under the smallest bicluster's {min(sizes)} {name}, not {overlap}."
        )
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


def deal_signs(signs: Array, rows: Array, reversed_rows: float, rng: np.random.Generator) -> None:
    """Give a sign to each of ``rows`` that has none, so that the wanted count or share is reversed."""
    wanted = int(reversed_rows) if isinstance(reversed_rows, Integral) else round(reversed_rows * len(rows))
    if wanted > len(rows):
        raise InputError(f"reversed_rows is {wanted}, but a bicluster has only {len(rows)} rows.")
    free = rows[signs[rows] == 0]
    lacking = min(len(free), max(0, wanted - int((signs[rows] < 0).sum())))
    signs[free] = 1
    signs[rng.choice(free, lacking, replace=False)] = -1

"""Inputs of many kinds, each in two sizes, with a result and the files that steps read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import dbicl
from benchmarks.datasets import real_set
from benchmarks.harness import Absent, Bench

GROWTH = 8
"""The large input of a kind has this many times the cells of the small one."""
SHAPES = {
    "tall": (48_000, 24),
    "wide": (240, 4000),
    "tied": (8000, 80),
    "sparse": (8000, 80),
    "holed": (8000, 80),
}
REAL = ("yeast stress", "GDS181")
_PLANTED = 20


@dataclass
class Case:
    matrix: xr.DataArray
    result: dbicl.Biclusters
    folder: Path

    def __post_init__(self) -> None:
        self.folder.mkdir()
        self._numbers = count()

    def new_path(self, suffix: str = "") -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def _written(self, suffix: str, write: Callable[[Path], Any]) -> Path:
        write(path := self.new_path(suffix))
        return path

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.matrix.to_pandas()

    @cached_property
    def table(self) -> Path:
        return self._written(".tsv", lambda path: self.frame.to_csv(path, sep="\t", float_format="%.6g"))

    @cached_property
    def store(self) -> Path:
        return self._written(".zarr", lambda path: dbicl.convert(self.matrix, path))

    @cached_property
    def saved(self) -> Path:
        return self._written(".zarr", self.result.save)

    @cached_property
    def sheet(self) -> pd.DataFrame:
        generator, samples = np.random.default_rng(0), self.frame.columns
        columns = {"tissue": generator.choice([*"ABCD"], len(samples)), "age": generator.random(len(samples))}
        return pd.DataFrame(columns, samples)

    @cached_property
    def gmt(self) -> Path:
        """500 sets of random features, and a part of each bicluster, so that some are enriched."""
        generator, labels = np.random.default_rng(0), self.frame.index.to_numpy()
        sets = [generator.choice(labels, max(5, len(labels) // 100), replace=False) for _ in range(500)]
        sets += [each.features[::2] for each in self.result]
        lines = ["\t".join([f"set{number}", "", *genes]) for number, genes in enumerate(sets)]
        return self._written(".gmt", lambda path: path.write_text("\n".join(lines), encoding="utf-8"))


class Step(NamedTuple):
    name: str
    ours: Callable[[], Any]
    bare_name: str = ""
    bare: Callable[[], Any] | None = None


def _simulated(kind: str, shrink: int, seed: int) -> tuple[xr.DataArray, dbicl.Biclusters]:
    n_rows, n_cols = SHAPES[kind]
    shape = (n_rows, n_cols // shrink) if kind == "wide" else (n_rows // shrink, n_cols)
    matrix, truth = dbicl.simulate(
        shape,
        blocks=[(shape[0] // (_PLANTED + 4), max(8, shape[1] // 7))] * _PLANTED,
        reversed_rows=0.2,
        missing=0.25 if kind == "holed" else 0.0,
        seed=seed,
    )
    if kind == "tied":
        matrix = matrix.round()
    if kind == "sparse":
        matrix = np.floor(np.exp(2 * matrix - 1.7))
    return matrix, replace(truth, log10_p=np.linspace(-90, -10, len(truth)))


def cases(bench: Bench, kind: str) -> tuple[Case, Case] | None:
    """The small and the large input of a kind, or None where its data set is absent."""
    pair = []
    for shrink in bench.pick((GROWTH, 1), (2 * GROWTH, GROWTH)):
        if kind in SHAPES:
            matrix, result = _simulated(kind, shrink, bench.seed)
        else:
            try:
                matrix = real_set(bench, kind)[::shrink]
            except Absent:
                return None
            result = dbicl.find(matrix, max_biclusters=_PLANTED, progress=False)
        pair.append(Case(matrix, result, bench.scratch / f"{kind}-{shrink}"))
    return pair[0], pair[1]

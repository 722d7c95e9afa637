"""Steps whose work depends on the values of the matrix."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import rankdata, zscore

import dbicl
from benchmarks.steps.cases import Case, Step
from dbicl.engine.runner import Engine
from dbicl.model.candidate import Candidate
from dbicl.model.matrix import axes_of
from dbicl.model.options import SearchOptions
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import prepare
from dbicl.select.absorb import absorb
from dbicl.select.shortlist import select
from dbicl.select.significance import assess


def reading(case: Case) -> Iterator[Step]:
    def read_csv() -> pd.DataFrame:
        return pd.read_csv(case.table, sep="\t", index_col=0)

    def to_zarr(frame: pd.DataFrame) -> None:
        xr.DataArray(frame, name="values").to_zarr(case.new_path(".zarr"), consolidated=False)

    yield Step("`open_matrix`, TSV", lambda: dbicl.open_matrix(case.table).values, "`read_csv`", read_csv)
    yield Step(
        "`open_matrix`, Zarr",
        lambda: dbicl.open_matrix(case.store).compute(),
        "`open_zarr`, `compute`",
        lambda: xr.open_zarr(case.store, consolidated=False).compute(),
    )
    yield Step(
        "`open_matrix`, DataFrame",
        lambda: dbicl.open_matrix(case.frame),
        "`DataArray`",
        lambda: xr.DataArray(case.frame),
    )
    yield Step(
        "`convert`, TSV",
        lambda: dbicl.convert(case.table, case.new_path(".zarr")),
        "`read_csv`, `to_zarr`",
        lambda: to_zarr(read_csv()),
    )
    yield Step(
        "`convert`, DataFrame",
        lambda: dbicl.convert(case.frame, case.new_path(".zarr")),
        "`to_zarr`",
        lambda: to_zarr(case.frame),
    )


def simulating(case: Case) -> Iterator[Step]:
    shape = case.matrix.shape

    def draw() -> xr.DataArray:
        labels = [[f"name{number}" for number in range(size)] for size in shape]
        return xr.DataArray(np.random.default_rng(0).normal(size=shape), labels)

    yield Step("`simulate`", lambda: dbicl.simulate(shape), "`normal`, `DataArray`", draw)


def around_the_search(case: Case) -> Iterator[Step]:
    matrix, axes = dbicl.open_matrix(case.matrix), axes_of(case.matrix)

    def ranks() -> np.ndarray:
        return rankdata(matrix.values, axis=1)

    # Each bicluster five times over, as a search would hand it in.
    candidates = [
        Candidate(each.rows[cut:], each.signs[cut:], each.cols, each.levels, score=len(each.rows) - cut)
        for each in case.result
        for cut in (len(each.rows) * tenths // 10 for tenths in range(5))
    ]
    with Engine(None, False, None) as engine:
        prepared = prepare(matrix, axes, Preparation(), engine, None)
        yield Step(
            "preparing", lambda: prepare(matrix, axes, Preparation(), engine, None), "`rankdata`", ranks
        )
        yield Step("closing", lambda: select(assess(absorb(candidates), prepared), prepared, SearchOptions()))

    def random_sets() -> None:
        standard, rng = zscore(matrix.values, axis=1), np.random.default_rng(0)
        for size in np.minimum(case.result.n_rows, 500).repeat(200):
            np.square(standard[rng.integers(len(standard), size=size)].sum(axis=0)).sum()

    yield Step(
        "`project`",
        lambda: case.result.project(matrix, order="new", progress=False),
        "200 random sets",
        random_sets,
    )

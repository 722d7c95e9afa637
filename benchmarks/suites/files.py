"""How fast, and in how much memory, files are converted to Zarr."""

import shutil
import sys
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

import dbicl
from benchmarks.figures import Bytes, at_least, at_most, holds, ratio
from benchmarks.harness import DBICL, Bench, command, part

GIGABYTE = 10**9
N_DISTINCT_CELLS = 2**19


def write_table(
    path: Path, size: float, n_cols: int, seed: int, counts: bool = False
) -> tuple[int, np.ndarray]:
    """A TSV of ``size`` bytes with shuffled samples. Returns its height, and its first row by sample number.

    The values repeat every half a million cells, which is beyond any compressor's window here.
    """
    random = np.random.default_rng(seed)
    shape = max(2, N_DISTINCT_CELLS // n_cols), n_cols
    values = random.negative_binomial(1, 0.02, shape) if counts else random.normal(8, 2, shape).round(6)
    order = random.permutation(n_cols)
    lines = ["\t".join(map(str, row)) for row in values[:, order].tolist()]
    with path.open("w") as stream:
        written = stream.write("\t".join(["gene", *(f"s{each}" for each in order)]) + "\n")
        for n_rows, line in enumerate(cycle(lines), 1):
            written += stream.write(f"g{n_rows}\t{line}\n")
            if written >= size:
                break
    return n_rows, values[0]


def first_row(store: Path, row: int = 0) -> np.ndarray:
    matrix = dbicl.open_matrix(store)
    return matrix[row].sel(sample=[f"s{each}" for each in range(matrix.shape[1])]).values


@part(timed=True)
def text(bench: Bench) -> Iterator[dict]:
    """`dbicl convert` of a TSV to Zarr, beside `pandas.read_csv` only reading it, as whole commands."""
    tables = [("decimals", GIGABYTE, 200), ("counts", GIGABYTE / 4, 12), ("decimals", GIGABYTE / 4, 50_000)]
    for kind, size, n_cols in bench.pick(tables, [("decimals", 10**7, 200)]):
        path, store = bench.scratch / "table.tsv", bench.scratch / "table.zarr"
        n_rows, expected = write_table(path, size, n_cols, 0, counts=kind == "counts")
        ours = command([*DBICL, "convert", path, "-o", store])
        script = "import pandas, sys; pandas.read_csv(sys.argv[1], sep='\\t', index_col=0)"
        theirs = command([sys.executable, "-c", script, path])
        yield {
            "table": f"{n_rows:,} × {n_cols:,} {kind}",
            "size": Bytes(path.stat().st_size),
            "dbicl": ours.seconds,
            "pandas": theirs.seconds,
            "ratio": at_least(ratio(theirs.seconds, ours.seconds), 1)
            if size == GIGABYTE
            else ratio(theirs.seconds, ours.seconds),
            "dbicl's memory": at_most(ours.peak, Bytes(GIGABYTE)),
            "pandas's memory": theirs.peak,
            "values kept": holds(np.array_equal(first_row(store), expected)),
        }
        shutil.rmtree(store)


@part(timed=False)
def memory(bench: Bench) -> Iterator[dict]:
    """Peak memory of `dbicl convert` where the rows must be aligned or turned. The size is when dense."""
    size, n_cols = bench.pick((GIGABYTE, 200), (5 * 10**6, 20))
    store = bench.scratch / "matrix.zarr"

    def measured(name: str, *arguments: object) -> dict:
        shutil.rmtree(store, ignore_errors=True)
        peak = command([*DBICL, "convert", *arguments, "-o", store]).peak
        matrix = dbicl.open_matrix(store)
        shape = "{:,} × {:,}".format(*matrix.shape)
        return {
            "input": name,
            "shape": shape,
            "size": Bytes(matrix.nbytes),
            "memory": at_most(peak, Bytes(GIGABYTE)),
        }

    paths = [bench.scratch / f"{name}.tsv" for name in ("mrna", "mirna", "protein")]
    heights, rows = zip(
        *(write_table(path, size, n_cols, seed) for seed, path in enumerate(paths)), strict=True
    )
    line = measured(f"three TSVs of {Bytes(size)}, samples in different orders", *paths)
    starts = np.cumsum([0, *heights[:-1]])
    yield line | {"values kept": holds(np.array_equal([first_row(store, start) for start in starts], rows))}

    line = measured("one of them, with --transpose", paths[0], "--transpose")
    column = dbicl.open_matrix(store)[:, 0].sel(feature=[f"s{each}" for each in range(n_cols)])
    yield line | {"values kept": holds(np.array_equal(column, rows[0]))}
    for path in paths:
        path.unlink()

    import anndata
    import scipy.io
    import scipy.sparse

    shape = bench.pick((50_000, 20_000), (500, 200))
    cells = scipy.sparse.random_array(shape, density=0.02, format="csr", dtype=np.float32, rng=0)
    anndata.AnnData(cells).write_h5ad(bench.scratch / "cells.h5ad")
    scipy.io.mmwrite(bench.scratch / "cells.mtx", cells.T)
    for name, file in ("h5ad, CSR with cells as rows", "cells.h5ad"), ("Matrix Market", "cells.mtx"):
        line = measured(name, bench.scratch / file)
        last = dbicl.open_matrix(store)[-1].values.astype(np.float32)
        yield line | {"values kept": holds(np.array_equal(last, cells[:, [-1]].toarray().ravel()))}

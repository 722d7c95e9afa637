"""Whether an accident of the run changes the answer."""

from collections.abc import Iterator, Sequence

import numpy as np

import dbicl
from benchmarks.datasets import REAL_SETS, real_set
from benchmarks.figures import at_least, holds
from benchmarks.harness import Bench, Row, part

BEST = 20


def agreement(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    """The mean row Jaccard index of each of ``first`` with its closest of ``second``."""
    return dbicl.scores.match_score([(rows, [0]) for rows in first], [(rows, [0]) for rows in second])


@part(timed=False)
def real(bench: Bench) -> Iterator[Row]:
    """Mean row Jaccard index between each of the best 20 biclusters of `find` and its closest among the best
    20 of another run, both ways, over two other runs. In brackets, the closest among all of that run."""
    for name in bench.pick(list(REAL_SETS), ["DLBCL"]):
        matrix = real_set(bench, name)
        reference = [each.rows for each in dbicl.find(matrix, seed=bench.seed)]
        runs: dict[str, list[list[np.ndarray]]] = {"another seed": [], "shuffled": []}
        for seed in bench.seeds(2):
            runs["another seed"].append([each.rows for each in dbicl.find(matrix, seed=seed + 1)])
            rows, cols = map(np.random.default_rng(seed).permutation, matrix.shape)
            moved = dbicl.find(matrix[rows, cols], seed=bench.seed)
            runs["shuffled"].append([rows[each.rows] for each in moved])
        line: dict[str, object] = {"data": name, "biclusters": len(reference)}
        for change, others in runs.items():
            pairs = [pair for other in others for pair in ((reference, other), (other, reference))]
            line[change] = at_least(np.mean([agreement(one[:BEST], two[:BEST]) for one, two in pairs]), 0.8)
            line[f"({change})"] = np.mean([agreement(one[:BEST], two) for one, two in pairs])
        yield line


def identical(first: dbicl.Biclusters, second: dbicl.Biclusters) -> bool:
    names = ("row_indptr", "row_indices", "row_signs", "col_indptr", "col_indices", "score", "log10_p")
    return all(np.array_equal(getattr(first, name), getattr(second, name), equal_nan=True) for name in names)


@part(timed=False)
def execution(bench: Bench) -> Iterator[Row]:
    """Whether each method gives the very same result from other storage chunks, and on two worker
    processes, as from an array on threads. The matrix is cut into four partitions."""
    import dask.array

    shape = bench.pick((2000, 60), (400, 30))
    values = np.asarray(dbicl.simulate(shape, n_biclusters=3, rows=shape[0] // 8, cols=8, seed=bench.seed)[0])
    chunked = dask.array.from_array(values, chunks=(137, 17))
    options = {"partition_rows": shape[0] // 4}
    threads = dbicl.Threads(2)
    with dbicl.local_cluster(2, n_threads=1) as client:
        for name in bench.pick(["find", "bicspam", "unibic"], ["find"]):
            method = getattr(dbicl, name)
            reference = method(values, client=threads, **options)
            yield {
                "method": f"`{name}`",
                "biclusters": len(reference),
                "other chunks": holds(identical(reference, method(chunked, client=threads, **options))),
                "two processes": holds(identical(reference, method(chunked, client=client, **options))),
            }

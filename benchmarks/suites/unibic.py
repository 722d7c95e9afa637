"""`unibic` beside the C program of its paper, and the LCS kernel beside rapidfuzz."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import dbicl
from benchmarks.datasets import FAMILIES, unibic_benchmark
from benchmarks.figures import Bytes, Share, at_least, at_most, holds, ratio
from benchmarks.harness import DBICL, Absent, Bench, Row, command, part, side_by_side, warm
from benchmarks.peers import best_options, run_peer, write_table
from benchmarks.suites.scale import Layout
from dbicl.kernels.lcs import LENGTH_SHIFT, best_matches
from dbicl.prepare.ranks import encode

SQUARE = ("unibic-150x100", "unibic-200x150", "unibic-300x200")
TARGET = 50


@part(timed=True)
def kernel(bench: Bench) -> Iterator[Row]:
    """Longest common subsequences of random orders on one core, beside `rapidfuzz.process.cdist`. Both take
    each pair in both directions, and the rates count each direction."""
    try:
        from rapidfuzz import distance, process
    except ImportError:
        raise Absent("rapidfuzz is absent; install dbicl[dev]") from None
    for n_cols in bench.pick([10, 30, 50, 64, 100, 200, 500, 2000, 5000], [30, 100]):
        n_rows = max(32, bench.pick(32_000, 6400) // max(n_cols, 25))
        ranks = encode(np.random.default_rng(bench.seed).random((2 * n_rows, n_cols)))
        texts = ["".join(map(chr, order)) for order in np.argsort(ranks.codes, axis=1)]
        queries = [*texts[:n_rows], *(text[::-1] for text in texts[:n_rows])]
        sides = [(ranks.codes, rows, 0) for rows in np.split(np.arange(2 * n_rows), 2)]
        ours, theirs = side_by_side(
            lambda: best_matches(*sides, np.array([[0, n_rows] * 2]), False, 0, 1)[1],
            lambda: process.cdist(queries, texts[n_rows:], scorer=distance.LCSseq.similarity),
            budget=1,
        )
        yield {
            "columns": n_cols,
            "dbicl, pairs a second": round(2 * n_rows**2 / ours.seconds),
            "rapidfuzz": round(2 * n_rows**2 / theirs.seconds),
            "ratio": at_least(ratio(theirs.seconds, ours.seconds), 2 if n_cols >= 100 else 1),
            "same lengths": holds(np.array_equal(ours.value >> LENGTH_SHIFT, theirs.value.max(axis=0))),
        }


@part(timed=False)
def trends(bench: Bench) -> Iterator[Row]:
    """The paper's type I settings, with q = 0.5 and r = m, not told the number of biclusters. Scores are over
    cells. The paper reports a relevance of 0.65 and a recovery of 0.69."""
    for setting in bench.pick(SQUARE, SQUARE[:1]):
        scores = []
        for seed in bench.seeds(10):
            matrix, truth = dbicl.simulate(setting=setting, reversed_rows=5, seed=seed)
            found = dbicl.unibic(matrix, q=0.5, r=matrix.shape[1], progress=False)
            scores.append(
                [dbicl.scores.match_score(*pair, over="cells") for pair in [(found, truth), (truth, found)]]
            )
        relevance, recovery = np.mean(scores, axis=0).tolist()
        yield {
            "matrix": matrix.shape,
            "relevance": at_least(relevance, 0.8),
            "recovery": at_least(recovery, 0.8),
        }


@part(timed=False)
def published_sets(bench: Bench) -> Iterator[Row]:
    """Mean CE on the paper's own matrices, shuffled. Both programs are told the number of biclusters, and the
    C program has q = 0.5 and r = m."""
    scores = defaultdict(list)
    for planted in unibic_benchmark(bench):
        found = dbicl.unibic(planted.values, max_biclusters=len(planted.truth), progress=False)
        peer = run_peer(bench, "unibic", planted.values, best_options("unibic", planted.truth), cap=60)
        pair = [
            np.nan if each is None else dbicl.scores.ce(each, planted.truth) for each in (found, peer.found)
        ]
        scores[planted.family].append(pair)
        scores["all"].append(pair)
    for family in (*FAMILIES, "all"):
        ours, theirs = np.mean(scores[family], axis=0).tolist()
        yield {
            "family": family,
            "matrices": len(scores[family]),
            "`unibic`": at_least(ours, 0.85) if family == "all" else ours,
            "C program": None if np.isnan(theirs) else theirs,
        }


@part(timed=True)
def speed(bench: Bench) -> Iterator[Row]:
    """Four planted trends, and 100 biclusters asked for. `unibic` is a warm call on all cores; the C
    program is a whole command on one, and is stopped once the ratio is decided.
    Memory is that of a whole `dbicl run`."""
    full = [
        ((2000, 100), 0.5),
        ((2000, 100), None),
        ((5000, 100), None),
        ((20_000, 100), 0.5),
        ((2000, 500), 0.5),
    ]
    for (n_rows, n_cols), q in bench.pick(full, [((400, 50), 0.5)]):
        blocks = [(n_rows // 20, max(15, n_cols // 7))] * 4
        matrix, truth = dbicl.simulate((n_rows, n_cols), blocks=blocks, reversed_rows=0.2, seed=bench.seed)
        options = {"q": q, "r": n_cols} if q else {}
        flags = [word for name, value in options.items() for word in (f"-{name}", value)]
        ours = warm(lambda: dbicl.unibic(matrix.values, progress=False, **options), budget=2)
        cap = bench.pick(max(20, 1.3 * TARGET * ours.seconds), 1)
        peer = run_peer(bench, "unibic", matrix, flags, cap=cap)
        gain = ratio(peer.seconds, ours.seconds)
        table, output = write_table(matrix, bench.scratch / "matrix.tsv"), bench.scratch / "result.zarr"
        whole = command([*DBICL, "run", table, "--method", "unibic", *flags, "-o", output, "--overwrite"])
        yield {
            "matrix": matrix.shape,
            "options": " ".join(map(str, flags)) or "defaults",
            "`unibic`": ours.seconds,
            "C program": peer.seconds,
            "ratio": at_least(gain, TARGET) if n_rows >= 2000 else gain,
            "CE": dbicl.scores.ce(ours.value, truth),
            "`dbicl run`": whole.seconds,
            "memory": at_most(Bytes(whole.peak), 10**9),
        }


def growth(bench: Bench, axis: str, layouts: dict[int, Layout], most: float, **options: Any) -> Iterator[Row]:
    """``layouts`` has a matrix for each size of the axis, ten times the one before."""
    before = None
    for size, (shape, blocks) in layouts.items():
        matrix, truth = dbicl.simulate(shape, blocks=blocks, seed=bench.seed)
        call = partial(dbicl.unibic, matrix.values, progress=False, **options)
        ours = warm(call, repeats=bench.pick(3, 1), budget=6)
        yield {
            axis: size,
            "time": ours.seconds,
            f"over a tenth of the {axis}": at_most(ratio(ours.seconds, before), most) if before else "",
            "CE": dbicl.scores.ce(ours.value, truth),
        }
        before = ours.seconds


@part(timed=True)
def rows(bench: Bench) -> Iterator[Row]:
    """Time against rows, on 100 columns with `min_rows=0.01` and three trends of 2% of the rows."""
    sizes = bench.pick([2000, 20_000, 200_000], [500, 5000])
    return growth(bench, "rows", {n: ((n, 100), [(n // 50, 20)] * 3) for n in sizes}, 12, min_rows=0.01)


@part(timed=True)
def columns(bench: Bench) -> Iterator[Row]:
    """Time against columns, on 1,000 rows with three trends of 40 rows and a tenth of the columns."""
    sizes = bench.pick([2000, 20_000], [30, 300])
    return growth(bench, "columns", {m: ((1000, m), [(40, m // 10)] * 3) for m in sizes}, 14)


@part(timed=False)
def coverage(bench: Bench) -> Iterator[Row]:
    """Of exact biclusters with just `covered_rows` rows, the share that is missed. Each of 20 runs has 25 of
    them, with 30 columns, in 10,000 × 100."""
    shape, n_blocks = bench.pick(((10_000, 100), 25), ((1000, 100), 5))
    for covered_rows, shuffle, partition_rows in [(20, True, None), (40, True, 3000), (40, False, 3000)]:
        missed = []
        for seed in bench.seeds(20):
            matrix, truth = dbicl.simulate(
                shape, blocks=[(covered_rows, 30)] * n_blocks, shuffle=shuffle, seed=seed
            )
            found = dbicl.unibic(
                matrix, q=0.5, covered_rows=covered_rows, partition_rows=partition_rows, seed=seed
            )
            missed += [dbicl.scores.recovery(found, truth[at : at + 1]) < 0.8 for at in range(n_blocks)]
        yield {
            "covered_rows": covered_rows,
            "rows": "shuffled" if shuffle else "sorted",
            "partition_rows": partition_rows or "default",
            "missed": at_most(Share(np.mean(missed)), 0.01),
        }

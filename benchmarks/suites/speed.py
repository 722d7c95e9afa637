"""Warm calls of `find`, beside the peers and beside one sort of the matrix."""

from collections.abc import Iterator

import numpy as np

import dbicl
from benchmarks.datasets import CLEAN, REAL_SETS, filled, real_set
from benchmarks.figures import at_least, at_most, ratio
from benchmarks.harness import Bench, Row, part, peak_allocation, side_by_side, warm
from benchmarks.peers import NAMES, best_options, run_peer

TARGETS = {"recbic": 100, "unibic": 50}
LONGEST_WAIT = 90


def cap_for(bench: Bench, ours: float, target: float, least: float) -> float:
    """Long enough to decide the target with room to spare."""
    return bench.pick(min(max(least, 1.5 * target * ours), LONGEST_WAIT), 1)


@part(timed=True)
def planted(bench: Bench) -> Iterator[Row]:
    """Clean planted trends. A peer that was stopped has no CE, and its ratio is a lower bound."""
    names = [name for name, setting in CLEAN.items() if setting["shape"][0] >= 2000]
    for name in bench.pick(names, list(CLEAN)[:1]):
        matrix, truth = dbicl.simulate(**CLEAN[name], reversed_rows=0.2, seed=bench.seed)
        values = matrix.values
        ours = warm(lambda: dbicl.find(values), repeats=bench.pick(9, 1), budget=3)
        yield {
            "planted": name,
            "method": "`find`",
            "time": ours.seconds,
            "CE": at_least(dbicl.scores.ce(ours.value, truth), 0.97),
            "memory": peak_allocation(lambda: dbicl.find(values)),
        }
        # The peers run to their end on the smallest matrix only.
        smallest = name == names[0]
        for peer in NAMES if smallest else TARGETS:
            cap = cap_for(bench, ours.seconds, TARGETS.get(peer, 0), LONGEST_WAIT if smallest else 10)
            run = run_peer(bench, peer, values, best_options(peer, truth), cap=cap, repeats=bench.pick(3, 1))
            gain = ratio(run.seconds, ours.seconds)
            yield {
                "method": NAMES[peer],
                "time": run.seconds,
                "CE": "" if run.found is None else dbicl.scores.ce(run.found, truth),
                "memory": run.peak,
                "`find` is faster by": at_least(gain, TARGETS[peer]) if peer in TARGETS else gain,
            }


@part(timed=True)
def real(bench: Bench) -> Iterator[Row]:
    """The real sets, already in memory. UniBic runs with its defaults on those of 10,000 rows or more, with
    missing cells at the row's mean."""
    for name in bench.pick(list(REAL_SETS), ["DLBCL"]):
        matrix = real_set(bench, name)
        ours = warm(lambda: dbicl.find(matrix), repeats=bench.pick(3, 1), budget=3)
        line = {"data": name, "shape": matrix.shape, "biclusters": len(ours.value), "`find`": ours.seconds}
        if len(matrix) >= 10_000:
            run = run_peer(bench, "unibic", filled(matrix), [], cap=cap_for(bench, ours.seconds, 30, 20))
            line |= {"UniBic": run.seconds, "ratio": at_least(ratio(run.seconds, ours.seconds), 30)}
        yield line


@part(timed=True)
def tall(bench: Bench) -> Iterator[Row]:
    """Five trends of 2% of the rows and 12 columns, in float64, beside `numpy.argsort(x, axis=1)`. Memory is
    what `find` allocates beyond the matrix."""
    for n_rows in bench.pick([10_000, 100_000, 1_000_000], [5000]):
        blocks = [(n_rows // 50, 12)] * 5
        matrix, truth = dbicl.simulate((n_rows, 100), blocks=blocks, reversed_rows=0.2, seed=bench.seed)
        values = matrix.values
        ours, sort = side_by_side(
            lambda: dbicl.find(values), lambda: np.argsort(values, axis=1).shape, repeats=bench.pick(3, 1)
        )
        cost = ratio(ours.seconds, sort.seconds)
        yield {
            "matrix": values.shape,
            "`find`": ours.seconds,
            "`argsort`": sort.seconds,
            "ratio": at_most(cost, 10) if n_rows == 1_000_000 else cost,
            "CE": dbicl.scores.ce(ours.value, truth),
            "memory": peak_allocation(lambda: dbicl.find(values)),
        }

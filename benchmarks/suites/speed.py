"""Warm calls of `find`, beside the peers and beside one sort of the matrix."""

import time
from collections.abc import Iterator

import numpy as np

import dbicl
from benchmarks.datasets import CLEAN, REAL_SETS, filled, real_set
from benchmarks.figures import Seconds, at_least, at_most, ratio
from benchmarks.harness import Bench, Row, once, part, peak_allocation, side_by_side, warm
from benchmarks.modules import standardised, unmix, unpast, wgcna
from benchmarks.peers import NAMES, best_options, run_peer

TARGETS = {"recbic": 150, "unibic": 50}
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
def ica(bench: Bench) -> Iterator[Row]:
    """Real studies in memory, beside one run of scikit-learn's FastICA with 100 components. It is handed
    standardised rows, and `find` prepares its own."""
    for name in bench.pick(["E. coli", "leukemia (ALL)", "LUAD"], ["yeast cell cycle"]):
        matrix = real_set(bench, name)
        values = standardised(matrix)
        ours, theirs = side_by_side(
            lambda: dbicl.find(matrix), lambda: unmix(values, bench.seed), repeats=bench.pick(3, 1), budget=5
        )
        yield {
            "data": name,
            "shape": matrix.shape,
            "`find`": ours.seconds,
            "FastICA": theirs.seconds,
            "`find` is faster by": at_least(ratio(theirs.seconds, ours.seconds), 3),
        }


@part(timed=True)
def wgcna_and_unpast(bench: Bench) -> Iterator[Row]:
    """WGCNA's time is that of `blockwiseModules` alone, and UnPaSt's that of its whole command."""
    for name, peer, run in ("E. coli", "WGCNA", wgcna), ("LUAD", "UnPaSt", unpast):
        matrix = real_set(bench, name)[: bench.pick(None, 300)]
        theirs, ours = run(bench, matrix), warm(lambda: dbicl.find(matrix), repeats=bench.pick(3, 1))
        yield {
            "data": name,
            "`find`": ours.seconds,
            "peer": peer,
            "its time": theirs.seconds,
            "`find` is faster by": at_least(ratio(theirs.seconds, ours.seconds), 50),
        }


@part(timed=True)
def cohort(bench: Bench) -> Iterator[Row]:
    """A large simulated cohort in memory, with 30 broad axes and 20 programmes. Recovery is over genes."""
    shape = bench.pick((20_000, 3000), (1000, 60))
    matrix, truth = dbicl.simulate(
        shape, background="realistic", n_axes=30, programmes=20, dtype="float32", seed=bench.seed
    )
    values = matrix.values
    dbicl.find(values[:1000])
    start = time.process_time()
    found = once(lambda: dbicl.find(values))
    yield {
        "matrix": shape,
        "CPU time": at_most(Seconds(time.process_time() - start), 8),
        "time": found.seconds,
        "recovery": dbicl.scores.recovery(found.value, truth, over="rows"),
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

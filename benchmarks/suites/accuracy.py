"""How well `find` recovers planted biclusters, with its defaults and without being told their number."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import dbicl
from benchmarks.datasets import CLEAN, FAMILIES, real_set, unibic_benchmark, with_orders
from benchmarks.figures import Share, at_least, at_most
from benchmarks.harness import Bench, Row, part
from benchmarks.peers import NAMES, option_sets, run_peer
from dbicl.engine.partitions import borders
from dbicl.seeds.coverage import RISK, plan_coverage

Setting = Mapping[str, Any]
MODULES = {"shape": (1000, 100), "blocks": [(100, 15)] * 4}
NOISY = {
    "4 of 100 × 15 in 1,000 × 100, noise of SD 0.15": {**MODULES, "noise": 0.15},
    "4 of 120 × 12 in 1,000 × 75, 5% of cells replaced": {
        "shape": (1000, 75),
        "blocks": [(120, 12)] * 4,
        "replaced": 0.05,
    },
}
REALISTIC = {
    "4 of 100 × 15 in 2,000 × 60 Poisson counts": {**MODULES, "shape": (2000, 60), "background": "counts"},
    "4 of 100 × 15 in 1,000 × 100, 10% missing": {**MODULES, "missing": 0.1},
    "4 of 100 × 15 in 1,000 × 100, row-constant": {**MODULES, "pattern": "row-constant", "reversed_rows": 0},
}
HARDER = {
    "4 of 100 × 15 in 1,000 × 100, noise of SD 0.3": {**MODULES, "noise": 0.3},
    "the same with noise of SD 0.5": {**MODULES, "noise": 0.5},
    "the same with no noise and 25% missing": {**MODULES, "missing": 0.25},
    "the same with each sharing 40 × 6 cells with the next": {**MODULES, "overlap": (40, 6)},
    "20 of 60 × 12 in 3,000 × 80": {"shape": (3000, 80), "blocks": [(60, 12)] * 20},
    "3 of 400 × 6 in 5,000 × 12": {"shape": (5000, 12), "blocks": [(400, 6)] * 3},
    "3 of 20 × 100 in 200 × 2,000": {"shape": (200, 2000), "blocks": [(20, 100)] * 3},
    "500 × 8, 60 × 20 and 15 × 50 in 3,000 × 120": {
        "shape": (3000, 120),
        "blocks": [(500, 8), (60, 20), (15, 50)],
    },
}
FEW_ROWS = {"shape": (20_000, 100), "blocks": [(20, 30)] * 10}
SMALL_OR_MANY = {
    "10 of 20 × 30 in 20,000 × 100": (FEW_ROWS, 0.98),
    "the same with noise of SD 0.1": ({**FEW_ROWS, "noise": 0.1}, 0.8),
    "100 of 60 × 20 in 10,000 × 200": ({"shape": (10_000, 200), "blocks": [(60, 20)] * 100}, 0.99),
    "10 of 20 × 200 in 20,000 × 1,000": ({"shape": (20_000, 1000), "blocks": [(20, 200)] * 10}, 0.95),
    "10 of 30 × 150 in 200,000 × 400": ({"shape": (200_000, 400), "blocks": [(30, 150)] * 10}, 0.95),
}
"""Each with its target."""
SIMULATED = "simulated, 3,000 × 100"


def recovered(bench: Bench, settings: Mapping[str, Setting], target: float | None) -> Iterator[Row]:
    for name in list(settings)[: bench.pick(None, 2)]:
        scores, counts = [], []
        for seed in bench.seeds(5):
            matrix, truth = dbicl.simulate(**{"reversed_rows": 0.2, **settings[name]}, seed=seed)
            found = dbicl.find(matrix)
            scores.append(dbicl.scores.ce(found, truth))
            counts.append(len(found))
        yield {
            "planted": name,
            "mean CE": at_least(np.mean(scores), target) if target else np.mean(scores),
            "worst CE": min(scores),
            "biclusters found": " to ".join(map(str, sorted({min(counts), max(counts)}))),
        }


@part(timed=False)
def planted(bench: Bench) -> Iterator[Row]:
    """Trends in N(0, 1) unless it says otherwise, with a fifth of their rows reversed. Five seeds each. The
    counts have log-normal depth and many faint genes."""
    for settings, target in (CLEAN | NOISY, 0.95), (REALISTIC, 0.93), (HARDER, None):
        yield from recovered(bench, settings, target)


@part(timed=False)
def small_or_many(bench: Bench) -> Iterator[Row]:
    """Orders in N(0, 1) that are small for their matrix, or many. A fifth of their rows are reversed."""
    for name, (setting, target) in list(SMALL_OR_MANY.items())[: bench.pick(None, 1)]:
        matrix, truth = dbicl.simulate(**setting, reversed_rows=0.2, dtype="float32", seed=bench.seed)
        found = dbicl.find(matrix)
        recovery = at_least(dbicl.scores.recovery(found, truth), target)
        yield {"planted": name, "recovery": recovery, "biclusters found": len(found)}


@part(timed=False)
def backgrounds(bench: Bench) -> Iterator[Row]:
    """Recovery of three exact orders in a correlated matrix, each made by sorting some cells of random rows.
    The simulated matrix is `simulate(background="realistic")`."""
    for name in bench.pick(["yeast stress", "leukemia (ALL)", "E. coli", SIMULATED], [SIMULATED]):
        if name == SIMULATED:
            matrix, _ = dbicl.simulate((3000, 100), background="realistic", n_biclusters=0, seed=bench.seed)
        else:
            matrix = real_set(bench, name)
        ours: dict[str, object] = {"background": name, "method": "`find`"}
        theirs: dict[str, object] = {"method": "`unibic`"}
        for block in bench.pick([(100, 12), (50, 20), (20, 40)], [(50, 20)]):
            values, truth = with_orders(matrix, [block] * 3, bench.seed)
            own, other = (dbicl.scores.recovery(each(values), truth) for each in (dbicl.find, dbicl.unibic))
            column = "{} × {}".format(*block)
            ours[column], theirs[column] = at_least(own, max(0.9, math.floor(1000 * other) / 1000)), other
        yield from (ours, theirs)


@part(timed=False)
def covered(bench: Bench) -> Iterator[Row]:
    """Whole runs on N(0, 1) in four partitions, with exact orders of just the rows and columns that the run
    says it covers. An order is missed if no bicluster has a Jaccard index of 0.5 with it."""
    shape = bench.pick((6000, 100), (2000, 50))
    partition_rows = shape[0] // 4
    for covered_rows in bench.pick([15, 40], [20]):
        plan, missed = plan_coverage(shape, borders(*shape, partition_rows), covered_rows), []
        for seed in bench.seeds(15):
            blocks = [(plan.rows, plan.cols)] * 20
            matrix, truth = dbicl.simulate(shape, blocks=blocks, shuffle=seed % 2 == 0, seed=seed)
            found = dbicl.find(matrix, covered_rows=covered_rows, partition_rows=partition_rows, seed=seed)
            missed.extend(dbicl.scores.jaccard(truth, found).max(axis=1, initial=0) < 0.5)
        yield {
            "matrix": shape,
            "`covered_rows`": covered_rows,
            "orders": f"{len(missed)} of {plan.rows} × {plan.cols}",
            "missed": at_most(Share(np.mean(missed)), RISK),
        }


@part(timed=False)
def programmes(bench: Bench) -> Iterator[Row]:
    """Recovery, over genes, of programmes of 20 genes in the realistic background: five graded, and five
    that are on in 20 of the 100 samples. A fifth of their genes are reversed."""
    for n_rows in bench.pick([60_000, 450_000], [2000]):
        sizes = [20] * 5 + [(20, 20)] * 5
        matrix, truth = dbicl.simulate(
            (n_rows, 100), background="realistic", programmes=sizes, dtype="float32", seed=bench.seed
        )
        found = dbicl.find(matrix)
        bests = dbicl.scores.jaccard(truth, found, over="rows").max(axis=1, initial=0)
        yield {
            "matrix": matrix.shape,
            "graded": at_least(bests[:5].mean(), 0.9),
            "on/off": at_least(bests[5:].mean(), 0.9),
            "worst": bests.min(),
            "biclusters found, with the five axes": len(found),
        }


@part(timed=False)
def published_sets(bench: Bench) -> Iterator[Row]:
    """`find` on 50 matrices of the UniBic paper, with rows and columns shuffled. Scores are over cells."""
    summaries = defaultdict(list)
    for planted in unibic_benchmark(bench):
        summary = dbicl.scores.summary(dbicl.find(planted.values), planted.truth)
        for family in (planted.family, "all"):
            summaries[family].append({"name": planted.name, **summary})
    for family in (*FAMILIES, "all"):
        each = summaries[family]
        worst = min(each, key=lambda summary: summary["ce"])
        means = {key: np.mean([summary[key] for summary in each]) for key in ("ce", "recovery", "relevance")}
        yield {
            "family": family,
            "matrices": len(each),
            "mean CE": at_least(means.pop("ce"), 0.97 if family == "all" else 0.9),
            **means,
            "worst CE": f"{worst['ce']:.3f} ({worst['name']})",
        }


def best_ce(bench: Bench, peer: str, values: np.ndarray, truth: dbicl.Biclusters) -> float | None:
    cap = bench.pick(120, 1)
    runs = [run_peer(bench, peer, values, options, cap=cap) for options in option_sets(peer, truth)]
    return max((dbicl.scores.ce(run.found, truth) for run in runs if run.found is not None), default=None)


@part(timed=False)
def peers(bench: Bench) -> Iterator[Row]:
    """CE on the smallest matrix of each type, and on the ends of the overlap and narrow series. The peers are
    told the number and the size of the biclusters. `find` is told nothing."""
    chosen = re.compile(bench.pick(r"(square_15_.*|overlap_[09]_.|narrow_100_[13]0)_data1", r".*typeI_data1"))
    for name, _, values, truth in unibic_benchmark(bench):
        if chosen.fullmatch(name):
            theirs = {label: best_ce(bench, peer, values, truth) for peer, label in NAMES.items()}
            yield {"matrix": name, "`find`": dbicl.scores.ce(dbicl.find(values), truth), **theirs}

"""How well `find` recovers planted biclusters, with its defaults and without being told their number."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import dbicl
from benchmarks.datasets import CLEAN, FAMILIES, unibic_benchmark
from benchmarks.figures import at_least
from benchmarks.harness import Bench, Row, part
from benchmarks.peers import NAMES, option_sets, run_peer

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
def clean(bench: Bench) -> Iterator[Row]:
    """Trends in N(0, 1), with a fifth of their rows reversed. Five seeds each."""
    return recovered(bench, CLEAN, 0.95)


@part(timed=False)
def noisy(bench: Bench) -> Iterator[Row]:
    """The same with noise."""
    return recovered(bench, NOISY, 0.95)


@part(timed=False)
def realistic(bench: Bench) -> Iterator[Row]:
    """Counts with log-normal depth and many faint genes, holes, and ties."""
    return recovered(bench, REALISTIC, 0.93)


@part(timed=False)
def harder(bench: Bench) -> Iterator[Row]:
    """Settings without a target, to show where recovery ends."""
    return recovered(bench, HARDER, None)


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

"""How often each method reports something in noise, and that it still finds what is there."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.stats import binom

import dbicl
from benchmarks.datasets import NOISE, as_biclusters, noise
from benchmarks.figures import Share, at_least, at_most
from benchmarks.harness import Bench, Row, part
from benchmarks.processed import PROCESSED, processed, time_course
from dbicl.analysis.scores import ce

SHAPES = [(1000, 50), (300, 100), (3000, 20), (2000, 100), (500, 10)]
PROCESSED_SHAPES = [(300, 12), (2000, 40), (8000, 12), (20_000, 200)]
METHODS = "find", "bicspam", "unibic"


def false_alarms(bench: Bench, name: str, runs_a_kind: int) -> Iterator[Row]:
    method = getattr(dbicl, name)
    seeds = bench.seeds(runs_a_kind)
    # A kind stands out with more alarms than a true rate of 1% gives in 99 of 100 tables.
    usual = max(1, int(binom.ppf(0.99, len(seeds), 0.01)))
    total = 0
    for kind in NOISE:
        shapes = {seed: bench.pick(SHAPES[seed % len(SHAPES)], (300, 20)) for seed in seeds}
        alarms = sum(len(method(noise(kind, shapes[seed], seed), seed=seed)) > 0 for seed in seeds)
        total += alarms
        yield {"noise": kind, "runs": len(seeds), "runs with a bicluster": at_most(alarms, usual)}
    runs = len(seeds) * len(NOISE)
    yield {"noise": "all", "runs": runs, "runs with a bicluster": at_most(Share(total / runs), 0.02)}


@part(timed=False)
def find(bench: Bench) -> Iterator[Row]:
    """`find` with its defaults (`alpha=0.01`), on noise of 500 × 10, 3,000 × 20, 1,000 × 50, 300 × 100 and
    2,000 × 100 in turn."""
    return false_alarms(bench, "find", 50)


@part(timed=False)
def bicspam(bench: Bench) -> Iterator[Row]:
    """`bicspam` on the same noise."""
    return false_alarms(bench, "bicspam", 17)


@part(timed=False)
def unibic(bench: Bench) -> Iterator[Row]:
    """`unibic` on the same noise."""
    return false_alarms(bench, "unibic", 50)


@part(timed=False)
def processing(bench: Bench) -> Iterator[Row]:
    """Runs that report anything in noise that was measured and processed. Every method gets 300 × 12,
    2,000 × 40 and 8,000 × 12. `find` also gets 20,000 × 200, as the others do for every eighth kind. The last
    column is the median CE of `find` over three seeds, with 80 × 12 planted among the well-measured rows of
    2,000 × 40."""
    shapes, block = bench.pick(PROCESSED_SHAPES, [(300, 12)]), (80, 12)
    truth = as_biclusters([(np.arange(block[0]), np.arange(block[1]))], (2000, 40))
    totals: dict[str, list[bool]] = {name: [] for name in METHODS}
    for number, kind in enumerate(bench.pick(list(PROCESSED), list(PROCESSED)[::9])):
        line: dict[str, object] = {"noise": kind}
        for name in METHODS:
            alarms = [
                len(getattr(dbicl, name)(processed(kind, shape, seed), seed=seed, progress=False)) > 0
                for shape in shapes
                if name == "find" or shape != PROCESSED_SHAPES[-1] or number % 8 == 0
                for seed in bench.seeds(2 if name == "find" and shape != PROCESSED_SHAPES[-1] else 1)
            ]
            line[name] = f"{sum(alarms)} of {len(alarms)}"
            totals[name] += alarms
        found = (
            dbicl.find(processed(kind, (2000, 40), seed, block), progress=False) for seed in bench.seeds(3)
        )
        yield {**line, "planted": at_least(float(np.median([ce(each, truth) for each in found])), 0.9)}
    shares = {name: at_most(Share(np.mean(alarms)), 0.02) for name, alarms in totals.items()}
    yield {"noise": "all", **shares, "planted": ""}


@part(timed=False)
def time_courses(bench: Bench) -> Iterator[Row]:
    """3,000 genes, of which some rise by 7 to 20 SDs of the noise: the share of those that each method
    reports, and the share of its genes that are flat. Means of three seeds."""
    for n_samples, share in bench.pick(list(product([6, 10, 20], [0.1, 0.3, 0.6, 0.8])), [(10, 0.3)]):
        line: dict[str, object] = {"samples": n_samples, "responders": Share(share)}
        for name in METHODS:
            reported, flat = [], []
            for seed in bench.seeds(3):
                values, n_rising = time_course((3000, n_samples), share, seed)
                rows = np.unique(getattr(dbicl, name)(values, progress=False).row_indices)
                reported.append(np.sum(rows < n_rising) / n_rising)
                flat.append(np.sum(rows >= n_rising) / max(len(rows), 1))
            line[f"`{name}`"] = at_least(Share(np.mean(reported)), 0.9)
            line[f"`{name}`, flat"] = at_most(Share(np.mean(flat)), 0.05)
        yield line

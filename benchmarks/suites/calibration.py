"""How often each method reports something in pure noise."""

from collections.abc import Iterator

from scipy.stats import binom

import dbicl
from benchmarks.datasets import NOISE, noise
from benchmarks.figures import Share, at_most
from benchmarks.harness import Bench, Row, part

SHAPES = [(1000, 50), (300, 100), (3000, 20), (2000, 100), (500, 10)]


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

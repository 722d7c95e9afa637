"""How often each method reports something in pure noise."""

from collections.abc import Iterator

import dbicl
from benchmarks.datasets import NOISE, noise
from benchmarks.figures import Share, at_most
from benchmarks.harness import Bench, Row, part

SHAPES = [(1000, 50), (300, 100), (3000, 20), (2000, 100), (500, 10)]


def false_alarms(bench: Bench, name: str) -> Iterator[Row]:
    method = getattr(dbicl, name)
    seeds = bench.seeds(50)
    total = 0
    for kind in NOISE:
        shapes = {seed: bench.pick(SHAPES[seed % len(SHAPES)], (300, 20)) for seed in seeds}
        alarms = sum(len(method(noise(kind, shapes[seed], seed), seed=seed)) > 0 for seed in seeds)
        total += alarms
        # At a true rate of 1%, four or more alarms in 50 runs have a chance of 0.002.
        yield {"noise": kind, "runs": len(seeds), "runs with a bicluster": at_most(alarms, 3)}
    runs = len(seeds) * len(NOISE)
    yield {"noise": "all", "runs": runs, "runs with a bicluster": at_most(Share(total / runs), 0.02)}


@part(timed=False)
def find(bench: Bench) -> Iterator[Row]:
    """`find` with its defaults (`alpha=0.01`), on noise of 500 × 10, 3,000 × 20, 1,000 × 50, 300 × 100 and
    2,000 × 100 in turn."""
    return false_alarms(bench, "find")


@part(timed=False)
def bicspam(bench: Bench) -> Iterator[Row]:
    """`bicspam` on the same noise."""
    return false_alarms(bench, "bicspam")


@part(timed=False)
def unibic(bench: Bench) -> Iterator[Row]:
    """`unibic` on the same noise."""
    return false_alarms(bench, "unibic")

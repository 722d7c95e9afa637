"""No method reports anything in noise, in the forms in which people hold it."""

import numpy as np
import pytest

import dbicl
from benchmarks.datasets import NOISE, noise, poisson_counts
from benchmarks.processed import PROCESSED, processed

SHAPE = 1200, 24


def per_million(counts):
    return counts / counts.sum(axis=0) * 1e6


HELD = {
    "CPM swamped by one gene": lambda random: per_million(
        np.vstack([poisson_counts(random, SHAPE), random.integers(10**4, 10**5, (1, 24))])
    ),
    "small offsets": lambda random: random.normal(random.normal(0, 0.1, 24), 1, SHAPE),
    "offsets and zero rows": lambda random: np.pad(
        random.normal(random.normal(size=24), 1, SHAPE), ((0, 200), (0, 0))
    ),
    "every row twice": lambda random: np.repeat(random.normal(size=(500, 30)), 2, axis=0),
    "filled-in samples": lambda random: np.pad(
        random.normal(size=SHAPE), ((0, 0), (0, 6)), constant_values=0.5
    ),
    "four levels": lambda random: random.integers(1, 5, SHAPE),
}


@pytest.mark.parametrize("kind", NOISE)
def test_find_reports_nothing(kind):
    shapes = [(120, 20), (1000, 50), (3000, 12)]
    assert [len(dbicl.find(noise(kind, shape, seed))) for seed, shape in enumerate(shapes)] == [0, 0, 0]


@pytest.mark.parametrize("kind", HELD)
def test_processing_does_not_turn_noise_into_biclusters(kind):
    assert len(dbicl.find(HELD[kind](np.random.default_rng(5)))) == 0


@pytest.mark.parametrize("kind", PROCESSED)
def test_measuring_and_processing_leave_no_bicluster(kind):
    assert len(dbicl.find(processed(kind, (1500, 30), seed=0))) == 0


@pytest.mark.parametrize("size", [2, 3, 12])
def test_removing_batches_leaves_nothing_and_adds_nothing(size):
    random, batch = np.random.default_rng(size), np.arange(24) // size
    values = random.normal(size=SHAPE) + random.normal(0, 3, (1200, 24))[:, batch]
    assert size == 2 or len(dbicl.find(values)) > 0
    assert len(dbicl.find(values, batch=batch)) == 0


def test_replicates_are_no_biclusters_once_grouped():
    random, groups = np.random.default_rng(0), np.arange(36) // 3
    values = random.normal(size=(1200, 12))[:, groups] + random.normal(0, 0.2, (1200, 36))
    assert len(dbicl.find(values)) > 0
    assert len(dbicl.find(values, groups=groups)) == 0

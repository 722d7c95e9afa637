from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbicl.engine.partitions import Partitions, borders
from dbicl.engine.runner import Engine
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining import database, exact, groups, local, reduction
from dbicl.methods.mining.database import Levels
from dbicl.methods.mining.exact import mine_exactly
from dbicl.methods.mining.members import supporting_rows
from dbicl.methods.mining.options import MiningOptions
from tests.naive import mining as naive

KINDS = "all", "closed", "maximal"
ROUTES = {
    "one group": {"SAFE_SUPPORT": 10**6},
    "local patterns": {"SAFE_SUPPORT": 1, "LEAST_SUPPORT": 0},
    "summed counts": {"SAFE_SUPPORT": 1, "LEAST_SUPPORT": 10**6},
}


def run(low, high, min_rows, min_cols, kind, ties, route, partition_rows=None, mirror=0):
    intervals = high is not low
    flags = ties != "or", ties == "xor", intervals
    rules = Rules(min_rows, min_cols, KINDS.index(kind), *map(int, flags), mirror)
    n_cols, edges = low.shape[1], borders(*low.shape, partition_rows)
    with Engine() as engine, patch.multiple(groups, **ROUTES[route]):
        calls = [(low[start:stop], high[start:stop], start) for start, stop in pairwise(edges.tolist())]
        levels = Partitions(engine, edges, engine.hold(Levels, calls))
        patterns, facts = mine_exactly(levels, rules, n_cols, MiningOptions())
        members = supporting_rows(levels, patterns, rules)
    assert facts["route"] == route or facts["groups"] == 1
    np.testing.assert_array_equal(members.lengths, patterns.supports)
    found = {}
    for tokens, codes in zip(patterns.tokens.tolist(), members.pieces(), strict=True):
        steps = []
        for token in tokens:
            if token >= n_cols:
                steps[-1].append(token - n_cols)
            elif token >= 0:
                steps.append([token])
        found[tuple(map(tuple, steps))] = tuple((codes // 2).tolist())
    return found


def random_levels(rng, n_rows, n_cols, intervals):
    """Noisy copies of two rows, so that long patterns, ties and holes all occur."""
    n_levels = rng.integers(2, 8)
    low = rng.integers(0, n_levels, (2, n_cols))[np.sort(rng.integers(0, 2, n_rows))]
    low = np.where(rng.random(low.shape) < rng.random(), rng.integers(0, n_levels, low.shape), low)
    high = low + rng.integers(0, 3, low.shape) * (rng.random(low.shape) < 0.3)
    low, high = low.astype(np.uint8), high.astype(np.uint8)
    holes = rng.random(low.shape) < rng.choice([0, 0.15])
    low[holes] = high[holes] = 255
    return low, high if intervals else low


@pytest.mark.parametrize("intervals", [False, True])
@pytest.mark.parametrize("ties", ["strict", "or", "xor"])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_every_route_gives_the_brute_force_answer(kind, ties, intervals, seed):
    rng = np.random.default_rng(seed)
    mirror = int(rng.choice([0, 0, 0, 3]))
    n_rows, n_cols = int(rng.integers(2, 16)), 2 * mirror or int(rng.integers(2, 7 - (ties == "xor")))
    low, high = random_levels(rng, n_rows, n_cols, intervals)
    min_rows, min_cols = int(rng.integers(1, n_rows // 2 + 2)), int(rng.integers(1, (mirror or n_cols) + 1))
    table = [
        [set(range(least, most + 1)) - {255} for least, most in zip(*row, strict=True)]
        for row in zip(low.tolist(), high.tolist(), strict=True)
    ]
    expected = naive.mine(table, min_rows, min_cols, kind, ties, mirror)
    for route in ROUTES:
        partition_rows = int(rng.integers(1, n_rows + 1))
        assert run(low, high, min_rows, min_cols, kind, ties, route, partition_rows, mirror) == expected


@pytest.mark.parametrize("intervals", [False, True])
@pytest.mark.parametrize("ties", ["strict", "or", "xor"])
@pytest.mark.parametrize("n_rows", [63, 64, 65, 600])
def test_bitsets_and_their_bound_agree_with_row_lists(monkeypatch, n_rows, ties, intervals):
    rng = np.random.default_rng(n_rows)
    low = rng.integers(0, 30, (n_rows, 14)).astype(np.uint8)
    low[: n_rows // 3, :7] = np.sort(low[: n_rows // 3, :7])
    low = low[:, rng.permutation(14)]
    high = low + (rng.random(low.shape) < 0.2).astype(np.uint8) if intervals else low
    for min_cols in (4, 5):
        arguments = low, high, n_rows // 7, min_cols, "closed", ties, "one group"
        by_bitsets = run(*arguments)
        with monkeypatch.context() as context:
            context.setattr(database, "MOST_BITSET_BYTES", 0)
            assert by_bitsets == run(*arguments) != {}


@pytest.mark.parametrize("kind", KINDS)
def test_a_search_that_is_cut_into_tiny_tasks_loses_nothing(monkeypatch, kind):
    low = np.random.default_rng(1).integers(0, 9, (30, 7)).astype(np.uint8)
    expected = run(low, low, 3, 2, kind, "xor", "one group")
    monkeypatch.setattr(exact, "STEPS_A_TASK", 3000)
    monkeypatch.setattr(local, "PATTERNS_A_TASK", 2)
    monkeypatch.setattr(reduction, "COUNTS_A_TASK", 300)
    assert len(expected) > 100
    for route in ROUTES:
        assert run(low, low, 3, 2, kind, "xor", route, 10) == expected


@pytest.mark.parametrize("route", ["local patterns", "summed counts"])
def test_a_long_pattern_that_is_closed_in_no_partition_is_found(route):
    rng = np.random.default_rng(2)
    shared = np.arange(60) * 4
    # Each half also agrees on ten more columns, which the other half lacks.
    low = np.full((40, 80), 255, np.uint8)
    low[:, :60] = shared
    low[:20, 60:70], low[20:, 70:] = rng.choice(shared, (2, 10), replace=False) + 1
    found = run(low, low, 30, 50, "closed", "strict", route, 20)
    assert found == {tuple((col,) for col in range(60)): tuple(range(40))}


@pytest.mark.parametrize("route", ["local patterns", "summed counts"])
@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_hundreds_of_partitions_of_sorted_rows(route, kind):
    low = np.random.default_rng(3).random((3000, 8)).argsort(axis=1).astype(np.uint8)
    low[:900, :6] = np.sort(low[:900, :6])
    low = low[np.lexsort(low.T)]
    expected = run(low, low, 600, 3, kind, "strict", "one group")
    assert run(low, low, 600, 3, kind, "strict", route, 15) == expected != {}

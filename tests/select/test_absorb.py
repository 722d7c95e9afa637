import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbicl import Threads
from dbicl.engine.runner import Engine
from dbicl.model.candidate import Candidate
from dbicl.select.absorb import absorb, absorb_in_tree, absorb_lists
from tests.naive.orders import cell_distance


def block(first_row, height, first_col, width, score):
    rows = np.arange(first_row, first_row + height)
    return Candidate(rows, np.ones(height, np.int8), np.arange(first_col, first_col + width), score=score)


blocks = st.builds(
    block, st.integers(0, 8), st.integers(6, 10), st.integers(0, 1), st.integers(3, 4), st.integers(0, 50)
)
distances = st.sampled_from([0.0, 0.2, 0.35, 0.6])


def assert_all_are_represented(candidates, survivors, distance):
    for candidate in candidates:
        assert any(
            each.score >= candidate.score
            and cell_distance(candidate, each) <= min(each.radius, distance) + 1e-12
            for each in survivors
        )


@given(st.lists(blocks, max_size=20), distances)
def test_one_level_is_the_greedy_rule(candidates, distance):
    kept = []
    for candidate in sorted(candidates, key=lambda each: -each.score):
        if all(cell_distance(candidate, each) > distance for each in kept):
            kept.append(candidate)
    assert [id(each.rows) for each in absorb(candidates, distance)] == [id(each.rows) for each in kept]


@settings(max_examples=150)
@given(st.lists(blocks, min_size=1, max_size=24), distances, st.randoms())
def test_no_tree_lets_a_candidate_drift_past_the_distance(candidates, distance, random):
    lists = [[each] for each in candidates]
    while len(lists) > 1:
        random.shuffle(lists)
        lists.append(absorb_lists([lists.pop(), lists.pop()], distance))
    assert_all_are_represented(candidates, lists[0], distance)


def test_a_chain_of_small_steps_does_not_carry_its_start_away():
    chain = [block(step, 10, 0, 3, step) for step in range(6)]
    survivors = []
    for candidate in chain:
        survivors = absorb_lists([survivors, [candidate]], 0.2)
    assert [each.score for each in survivors] == [5, 3, 1]
    assert survivors[0].radius == pytest.approx(2 / 11)


def test_the_reduction_on_workers_keeps_the_promise():
    random = np.random.default_rng(0)
    candidates = [block(random.integers(25), 10, 0, 3, random.random()) for _ in range(400)]
    with Engine(Threads(2)) as engine:
        survivors = absorb_in_tree(candidates, engine, 0.35)
    assert len(survivors) < 40
    assert_all_are_represented(candidates, survivors, 0.35)

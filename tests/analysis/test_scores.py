import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dbicl
from dbicl import scores
from tests.naive.scores import naive_summary

positions = st.lists(st.integers(0, 9), min_size=1, max_size=8)
block_sets = st.lists(st.tuples(positions, positions), min_size=1, max_size=4)


@given(block_sets, block_sets)
def test_scores_equal_their_definitions(found, truth):
    expected = naive_summary(found, truth)
    assert scores.summary(found, truth) == pytest.approx(expected)
    for name in ("ce", "rnia", "consensus", "recovery", "relevance"):
        assert getattr(scores, name)(found, truth) == pytest.approx(expected[name])
    assert scores.match_score(found, truth) == pytest.approx(expected["row_relevance"])


def test_empty_sets():
    _, truth = dbicl.simulate((100, 30))
    assert set(scores.summary(truth[:0], []).values()) == {1.0}
    assert set(scores.summary([], truth).values()) == {0.0}
    assert set(scores.summary(truth, []).values()) == {0.0}
    assert set(scores.summary(truth, truth).values()) == {1.0}


def test_more_cells_than_32_bits_hold():
    rows, cols = np.arange(1_000_000), np.arange(10_000)
    assert scores.ce([(rows[::2], cols)], [(rows, cols)]) == 0.5


def test_masks_are_refused():
    with pytest.raises(dbicl.InputError, match="positions"):
        scores.ce([([True, False], [0])], [([0], [0])])

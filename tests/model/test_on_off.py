import numpy as np
import pytest

from dbicl.model.on_off import is_on, two_states


@pytest.mark.parametrize(("n", "n_on"), [(8, 4), (128, 4), (128, 5), (128, 124), (128, 60), (200_000, 400)])
def test_a_state_is_kept_however_rare(n, n_on):
    on = np.arange(n) < n_on
    activity = np.random.default_rng(0).normal(size=n) + 10 * on
    assert (is_on(activity) != on).sum() <= n_on // 100
    assert two_states(activity[None]).gain > 0
    high, low = activity[on], activity[~on]
    within = np.concatenate([high - high.mean(), low - low.mean()]).std()
    assert two_states(activity[None]).separation[0] == pytest.approx(
        (high.mean() - low.mean()) / within, rel=0.1
    )


@pytest.mark.parametrize("n", [500, 20_000])
def test_a_graded_activity_is_cut_near_its_middle_and_fits_badly(n):
    activity = np.random.default_rng(0).normal(size=n)
    assert is_on(activity).mean() == pytest.approx(0.5, abs=0.15)
    assert two_states(activity[None]).gain < 0


def test_one_extreme_sample_hides_no_group_and_is_on_where_it_is_alone():
    noise = np.random.default_rng(0).normal(size=128)
    assert is_on(np.append([60, 9, 8, 8, 7], noise[5:])).tolist() == [True] * 5 + [False] * 123
    assert is_on(np.append(60, noise[1:])).tolist() == [True] + [False] * 127


def test_ties_flat_and_missing_activity():
    assert is_on(np.array([0, 0, 0, 2, np.nan, 2], np.float32)).tolist() == [0, 0, 0, 1, 0, 1]
    for values in [], [np.nan], [1.0, 1.0]:
        assert not is_on(np.array(values)).any()

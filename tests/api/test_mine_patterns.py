import dask.array as da
import numpy as np
import pytest

import dbicl
from dbicl.methods.mining.groups import sample_size
from tests.naive import mining as naive
from tests.results import contents


def steps_of(bicluster):
    return tuple(
        tuple(bicluster.cols[bicluster.levels == level].tolist()) for level in np.unique(bicluster.levels)
    )


def listed(result):
    return {steps_of(each): tuple(each.rows.tolist()) for each in result}


def holed(seed, shape=(20, 5)):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < 0.1, np.nan, rng.integers(-3, 4, shape))


@pytest.mark.parametrize("ties", ["strict", "or", "xor"])
@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_the_public_call_gives_the_brute_force_answer(kind, ties):
    values = holed(0)
    result = dbicl.mine_patterns(values, min_rows=0.15, kind=kind, ties=ties, partition_rows=3)
    assert listed(result) == naive.mine(naive.as_sets(values), 3, 2, kind, ties)
    assert (np.diff(result.n_rows * result.n_cols) <= 0).all()
    assert np.isnan(result.log10_p).all()


def test_symmetric_rows_are_listed_once_with_their_signs():
    values = holed(1)
    both = naive.mine(naive.as_sets(np.vstack([values, -values])), 4, 3, "closed", "strict")
    result = dbicl.mine_patterns(values, min_rows=4, min_cols=3, symmetries="rows")
    assert 2 * len(result) == len(both) > 0
    for each in result:
        assert tuple(sorted(each.rows + 20 * (each.signs < 0))) == both[steps_of(each)]
        assert each.signs.sum() >= 0


def test_a_row_that_fits_both_ways_counts_once():
    values = np.array([[1, 1, 1], [1, 1, 1], [1, 2, 3]])
    options = {"min_cols": 3, "ties": "or", "symmetries": "rows"}
    assert listed(dbicl.mine_patterns(values, min_rows=3, **options)) == {((0,), (1,), (2,)): (0, 1, 2)}


def test_symmetric_columns_carry_their_signs():
    values = np.sort(np.random.default_rng(2).normal(size=(60, 5))) * [1, -1, 1, 1, -1]
    (found,) = dbicl.mine_patterns(values, min_rows=1.0, min_cols=5, symmetries="columns")
    assert (found.cols.tolist(), found.col_signs.tolist()) == ([0, 1, 2, 3, 4], [1, -1, 1, 1, -1])


def test_partitions_chunks_and_threads_change_nothing():
    values = dbicl.simulate((6000, 16), blocks=[(1800, 7), (1500, 6)], shuffle=False)[0].values
    whole = dbicl.mine_patterns(values, min_rows=0.2, min_cols=4, client=dbicl.Threads(1))
    assert len(whole) > 10
    for data, partition_rows in [(values, 20), (da.from_array(values, (700, 5)), 1500)]:
        split = dbicl.mine_patterns(data, min_rows=0.2, min_cols=4, partition_rows=partition_rows)
        assert split.attrs["search"]["route"] == "local patterns"
        assert listed(split) == listed(whole)
        np.testing.assert_array_equal(split.col_indices, whole.col_indices)


def test_a_pattern_at_the_threshold_is_missed_no_more_often_than_risk():
    values = np.random.default_rng(3).random((2000, 4))
    values[:600], values[600:, 0] = np.sort(values[:600]), 2
    options = {"min_rows": 0.3, "min_cols": 4, "epsilon": 0.08, "risk": 0.3}
    runs = [dbicl.mine_patterns(values, seed=seed, **options) for seed in range(120)]
    assert 0 < sum(len(run) == 0 for run in runs) <= 0.3 * len(runs)
    assert all(run[0].rows.tolist() == list(range(600)) for run in runs if len(run))


@pytest.mark.parametrize(
    ("share", "epsilon", "risk"), [(0.5, 0.1, 0.1), (0.02, 0.01, 0.001), (0.97, 0.2, 0.01)]
)
def test_the_sample_is_large_enough_by_the_exact_tail(share, epsilon, risk):
    from scipy.stats import hypergeom

    size = sample_size(share, epsilon, risk)
    needed = np.ceil(round((share - epsilon) * size, 9))
    assert hypergeom.cdf(needed - 1, 10**6, round(share * 10**6), size) <= risk


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_sampling_reports_only_what_exact_mining_does(kind):
    values = dbicl.simulate((3000, 10), blocks=[(900, 6)])[0].values
    exact = listed(dbicl.mine_patterns(values, min_rows=0.18, min_cols=3, kind=kind))
    sampled = dbicl.mine_patterns(values, min_rows=0.18, min_cols=3, kind=kind, epsilon=0.03, risk=0.5)
    assert sampled.attrs["search"]["sample_rows"] < 300
    assert listed(sampled).items() <= exact.items()
    assert len(sampled) > len(exact) / 2


@pytest.mark.parametrize("budget", [{"max_patterns": 1000}, {"max_memory": "2MB"}, {"max_steps": 1e7}])
def test_an_explosion_stops_and_names_what_to_raise(budget):
    values = np.random.default_rng(4).random((200, 60))
    with pytest.raises(dbicl.InputError, match=f"raise {next(iter(budget))};.*dbicl.find"):
        dbicl.mine_patterns(values, min_rows=2, **budget)


@pytest.mark.slow
def test_more_columns_than_sixteen_bits_can_rank():
    values = np.full((3, 66_000), np.nan)
    values[:, [65_999, 5, 65_600]] = [1, 2, 3]
    with pytest.raises(dbicl.InputError, match="max_steps"):
        dbicl.mine_patterns(values, min_rows=3, max_steps=1e6)
    assert listed(dbicl.mine_patterns(values, min_rows=3)) == {((65_999,), (5,), (65_600,)): (0, 1, 2)}


def test_nothing_frequent_is_an_empty_result_that_can_be_saved(tmp_path):
    result = dbicl.mine_patterns(np.ones((5, 4)), min_rows=2)
    result.save(tmp_path / "empty.zarr")
    assert len(dbicl.open_result(tmp_path / "empty.zarr")) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "open"}, "kind must be one of"),
        ({"min_rows": 50}, "only 20 rows"),
        ({"min_rows": 0.1, "epsilon": 0.1}, "must be below min_rows"),
        ({"risk": 0.1}, "Give epsilon too"),
        ({"n_items": 5}, "Set discretise"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.mine_patterns(holed(0), **options)


@pytest.mark.slow
def test_worker_processes_give_the_same_patterns():
    values = dbicl.simulate((6000, 16), blocks=[(1800, 7)])[0].values
    options = {"min_rows": 0.2, "min_cols": 4, "partition_rows": 700}
    on_threads = contents(dbicl.mine_patterns(values, **options))
    with dbicl.local_cluster(2, n_threads=1) as client:
        np.testing.assert_equal(contents(dbicl.mine_patterns(values, client=client, **options)), on_threads)

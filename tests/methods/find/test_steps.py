"""The steps of the search for programmes, one at a time."""

from dataclasses import replace

import numpy as np
import pytest

import dbicl
from dbicl.methods.find.programmes import axes_through, grow_axes, in_turn
from dbicl.model.candidate import GRADED, ON_OFF
from dbicl.refine.programmes import Group, grow, sums_of
from dbicl.seeds.axes import broad_axes
from dbicl.select.programme_significance import assess_programmes
from dbicl.select.programmes import once_each, over_samples
from tests.prepared import background_of, candidate, prepared_from


def group_of(rows, signs=1, **fields):
    return Group(np.asarray(rows), np.ones(len(rows), np.float32) * signs, **fields)


@pytest.fixture(scope="module", params=[None, 450])
def planted(request):
    matrix, truth = dbicl.simulate((2000, 100), background="realistic", programmes=[30, (12, 6)], strength=2)
    prepared = prepared_from(matrix, request.param)
    return prepared, background_of(prepared), truth


@pytest.fixture(scope="module")
def two_axes():
    """The first 300 rows follow one axis, and the next 300 another."""
    random = np.random.default_rng(0)
    values, axes = random.normal(size=(1500, 80)), random.normal(size=(2, 80))
    values[:600] += 1.5 * np.repeat(axes, 300, axis=0)
    return background_of(prepared_from(values, 700, column_effects="keep")), axes


def test_seeds_grow_to_their_whole_programme_and_give_it_once(planted):
    _, background, truth = planted
    for each in truth:
        seeds = [group_of(each.rows[at : at + 3], each.signs[at : at + 3]) for at in (0, 3, 6)]
        (grown,) = grow(seeds, background)
        assert grown.rows.tolist() == each.rows.tolist()
        assert np.sign(grown.cosines).tolist() == each.signs.tolist()
        assert grown.margin > 1


def test_unrelated_rows_do_not_grow_into_an_axis(planted):
    _, background, truth = planted
    free = np.setdiff1d(np.arange(2000), truth.row_indices)[:150].reshape(50, 3)
    grown = grow(list(map(group_of, free)), background)
    assert all(len(each.rows) < 10 or np.isin(each.rows, truth.row_indices).mean() > 0.8 for each in grown)


def test_each_broad_axis_is_found_once_with_its_own_rows(two_axes):
    background, axes = two_axes
    alike = np.corrcoef(broad_axes(background), axes)[:-2, -2:]
    assert alike.shape == (2, 2)
    assert alike.max(axis=0).min() > 0.97
    found = sorted(grow_axes(background), key=lambda each: each.rows[0])
    assert [each.rows.tolist() for each in found] == [list(range(300)), list(range(300, 600))]


def test_white_noise_has_no_broad_axis():
    assert not grow_axes(background_of(prepared_from(np.random.default_rng(0).normal(size=(1500, 80)))))


def test_the_axis_through_a_row_holds_it_and_its_fellows(two_axes):
    first, second = axes_through(np.array([7, 450]), two_axes[0])
    for group, row in (first, 7), (second, 450):
        assert row in group.rows
        assert len(group.rows) > 250
        assert (group.rows // 300 == row // 300).mean() > 0.98


@pytest.mark.parametrize(
    ("rows", "correlation", "is_kept"),
    [
        (range(100, 140), -0.97, False),
        (range(5, 45), 0.3, False),
        (range(6), 0.88, False),
        (range(6), 0.5, True),
        (range(37, 77), 0.7, True),
    ],
    ids=["same activity", "same rows", "a part with a like activity", "a part with its own", "few shared"],
)
def test_a_later_group_goes_only_if_it_repeats_an_earlier_one(rows, correlation, is_kept):
    activities = np.array([[1, 0], [correlation, np.sqrt(1 - correlation**2)]])
    assert once_each([group_of(range(40)), group_of(rows)], activities).tolist() == [0, 1][: 1 + is_kept]


def test_a_dropped_group_drops_no_other():
    angles = np.array([0, 0.35, 0.7])
    groups = [group_of(range(start, start + 10)) for start in (0, 10, 20)]
    assert once_each(groups, np.column_stack([np.cos(angles), np.sin(angles)])).tolist() == [0, 2]


def assessed(groups, prepared, background):
    activities = list(sums_of(groups, background.standard))
    candidates = over_samples(groups, np.array(activities))
    return assess_programmes(candidates, activities, background.traits, prepared)


def test_planted_programmes_are_significant_and_of_their_kind(planted):
    prepared, background, truth = planted
    graded, switched = assessed([group_of(each.rows, each.signs) for each in truth], prepared, background)
    assert (graded.kind, switched.kind) == (GRADED, ON_OFF)
    assert set(switched.cols[switched.levels == 1]) == set(truth[1].cols[-6:])
    assert max(graded.log10_p, switched.log10_p) < -5
    assert 0 < graded.tolerance < 0.35


@pytest.mark.parametrize("size", [2, 5, 30])
def test_the_closest_rows_of_noise_are_not_significant(size):
    values = np.random.default_rng(size).standard_t(3, (1000, 40))
    prepared, table = prepared_from(values), np.corrcoef(values)
    nearest = np.argsort(-table, axis=1)[:, :size]
    tightest = nearest[np.argsort(-np.take_along_axis(table, nearest, 1).sum(axis=1))[:30]]
    found = assessed([group_of(np.sort(rows)) for rows in tightest], prepared, background_of(prepared))
    assert min(each.log10_p for each in found) > -2


def test_assays_and_programmes_that_span_them_take_turns():
    rows = [[0, 1], [2, 3], [4, 5], [10, 11], [6, 12], [13, 14]]
    programmes = [replace(candidate(each, [0]), score=6.0 - place) for place, each in enumerate(rows)]
    turned = in_turn(programmes[::-1], np.arange(20) // 10)
    assert [each.rows[0] for each in turned] == [0, 10, 6, 2, 13, 4]
    assert [each.score for each in turned] == [6, 5, 4, 3, 2, 1]
    assert in_turn(programmes, np.zeros(20, int)) == programmes

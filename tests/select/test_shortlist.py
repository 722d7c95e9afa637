import numpy as np
import pytest

from dbicl.model.options import SearchOptions
from dbicl.select.shortlist import select
from dbicl.select.significance import assess
from tests.prepared import candidate, prepared_from

BLOCKS = {
    "large": (range(60), range(12)),
    "its echo": (range(50), range(0, 12, 2)),
    "same rows, other columns": (range(40), range(20, 30)),
    "other rows, same columns": (range(100, 120), range(12)),
    "noise": (range(200, 230), range(10)),
}


@pytest.fixture(scope="module")
def chosen_with():
    values = np.random.default_rng(0).normal(size=(600, 40))
    for name, (rows, cols) in BLOCKS.items():
        if name != "noise":
            values[np.ix_(rows, cols)] = np.sort(values[np.ix_(rows, cols)])
    prepared = prepared_from(values)
    assessed = assess([candidate(*block) for block in BLOCKS.values()], prepared)
    names = {id(each.rows): name for each, name in zip(assessed, BLOCKS, strict=True)}
    return lambda **options: [
        names[id(each.rows)] for each in select(assessed[::-1], prepared, SearchOptions(**options))
    ]


def test_echoes_and_noise_go_and_distinct_biclusters_stay(chosen_with):
    assert chosen_with() == ["large", "same rows, other columns", "other rows, same columns"]


def test_the_options_bound_the_list(chosen_with):
    assert chosen_with(max_biclusters=1) == chosen_with(min_rows=41) == ["large"]
    assert chosen_with(min_cols=11) == ["large", "other rows, same columns"]
    assert "noise" in chosen_with(alpha=1)

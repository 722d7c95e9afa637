import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dbicl
from tests.results import result_of


def test_categories_by_membership_and_by_order():
    kind = ["a"] * 4 + ["b"] * 4 + ["c"] * 11 + [""]
    result = result_of([([0, 1], [*range(8), 19])], 2, 20, kind=("sample", kind))
    table = dbicl.associate(result).set_index(["test", "level"])
    assert len(table) == 4
    fisher = stats.fisher_exact([[4, 4], [0, 11]], alternative="greater").pvalue
    assert table.loc[("membership", "b"), ["p", "effect"]].tolist() == pytest.approx([fisher, 19 / 8])
    early = table.loc["order", "a"]
    assert (early.direction, early.effect, early.n_samples) == ("early", -1, 8)
    assert (early.p, early.bonferroni) == pytest.approx((2 / math.comb(8, 4), 8 / math.comb(8, 4)))
    np.testing.assert_allclose(table.q, stats.false_discovery_control(table.p))


def test_numbers_from_a_shuffled_sheet():
    result = result_of([([0, 1], [9, 8, 7, 6, 5, 10])], 2, 11)
    sheet = pd.DataFrame({"age": [*range(10), np.nan]}, [f"s{i}" for i in range(11)]).iloc[::-1]
    table = dbicl.associate(result, sheet).set_index("test")
    assert table.direction.to_dict() == {"membership": "higher", "order": "falls"}
    assert table.p.tolist() == pytest.approx([2 / math.comb(10, 5), 2 / math.factorial(5)])


def test_codes_identifiers_and_constants():
    coords = {"batch": [1, 2, 3] * 2, "barcode": list("uvwxyz"), "site": ["here"] * 6}
    result = result_of(
        [([0, 1], [0, 3, 1])], 2, 6, **{name: ("sample", each) for name, each in coords.items()}
    )
    table = dbicl.associate(result, categorical="batch")
    assert (set(table.annotation), set(table.level)) == ({"batch"}, {"1", "2", "3"})
    assert dbicl.associate(result[:0]).columns.equals(table.columns)
    with pytest.raises(dbicl.InputError, match="They have: batch, barcode, site"):
        dbicl.associate(result, annotations="sex")
    with pytest.raises(dbicl.InputError, match="sample sheet"):
        dbicl.associate(result_of([([0, 1], [0, 1])], 2))


def test_pooled_replicates_count_once():
    columns = {"kind": np.array(list("aaabbbbb")), "dose": np.array([1.0, 2, 4, 3, 9, 8, 7, 6])}
    single = result_of(
        [([0, 1], [0, 1, 2, 3, 4])], 2, 8, **{name: ("sample", each) for name, each in columns.items()}
    )
    tripled = {name: ("sample", each.repeat(3)) for name, each in columns.items()}
    pooled = replace(
        result_of([([0, 1], range(15))], 2, 24, **tripled),
        col_levels=np.arange(15) // 3,
        attrs={"preparation": {"groups": (np.arange(24) // 3).tolist()}},
    )
    assert len(dbicl.associate(single)) == 5
    pd.testing.assert_frame_equal(dbicl.associate(pooled), dbicl.associate(single))


def test_unrelated_annotations_rarely_pass():
    rng = np.random.default_rng(0)
    _, result = dbicl.simulate((400, 60), n_biclusters=100, rows=2, cols=(4, 40))
    columns = {
        "kind": rng.choice(list("abcd"), 60),
        "age": rng.normal(size=60),
        "stage": rng.integers(3, size=60),
    }
    table = dbicl.associate(result, pd.DataFrame(columns, result.axes["sample"].values))
    assert (table.groupby("test").p.agg(lambda p: (p < 0.05).mean()).between(0.01, 0.07)).all()
    assert table.q.min() > 0.05

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from benchmarks.answers import Judge, classes_found, lung_programmes, recurrence, twins


def test_gene_sets_count_once_and_only_with_enough_genes(tmp_path):
    genes = [f"g{number}" for number in range(100)]
    sets = [genes[:10], [*genes[:10], "absent"], genes[10:20], genes[20:24]]
    (tmp_path / "sets.gmt").write_text("\n".join("\t".join(["name", "", *each]) for each in sets))
    judge = Judge.of(xr.DataArray(np.zeros(100), {"feature": genes}), [tmp_path / "sets.gmt"])
    modules = [np.arange(10), np.arange(5), np.arange(20, 24)]
    # Recovery is (1 + 0) / 2, and relevance (1 + 0.5 + 0) / 3.
    assert judge.agreement(modules) == pytest.approx(0.5)
    assert (judge.matched(modules), judge.terms(modules)) == (1, 1)
    assert (judge.agreement([]), judge.matched([]), judge.terms([])) == (0, 0, 0)


def test_a_class_may_be_where_a_module_is_off_and_unlabelled_samples_do_not_count():
    labels, active = pd.Series(["a", "a", "b", "c", None]), np.array([[0, 0, 1, 1, 0]], bool)
    assert classes_found(active, [(labels, "a"), (labels, "b")]) == 0.75


def test_twins_programmes_and_recurrence_on_small_cases():
    assert twins(np.array([[1, 2, 3], [3, 2, 1], [0, 1, 0], [1, 0, 2]])) == 0.5
    genes = np.array(["HBA1", "HBA2", "HBB", *map(str, range(60))])
    assert [lung_programmes([np.arange(size)], genes) for size in (2, 50, 51)] == [0, 1, 0]
    assert recurrence([np.arange(4)], [np.arange(2), np.arange(5, 9)], 9) == 0.375

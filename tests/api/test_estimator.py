import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import consensus_score
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import dbicl


@pytest.mark.parametrize("method", ["find", "bicspam", "unibic"])
def test_a_clone_gives_the_methods_own_result(method):
    matrix, _ = dbicl.simulate((120, 16), blocks=[(40, 8)])
    first = dbicl.OrderPreservingBiclustering(method, min_cols=5, options={"column_effects": "keep"})
    model = clone(first).set_params(random_state=3)
    assert model.get_params() == first.get_params() | {"random_state": 3}
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    assert model.fit(matrix.values) is model
    expected = getattr(dbicl, method)(matrix.values, min_cols=5, seed=3, column_effects="keep")
    assert model.result_.to_frame().equals(expected.to_frame())
    np.testing.assert_array_equal(model.get_indices(0)[0], expected[0].rows)


def test_scikit_learns_tools_accept_it():
    matrix, truth = dbicl.simulate((300, 40), n_biclusters=2)
    model = pickle.loads(pickle.dumps(dbicl.OrderPreservingBiclustering().fit(matrix.to_pandas())))
    assert consensus_score(model.biclusters_, truth.biclusters_) == pytest.approx(
        dbicl.scores.consensus(model.result_, truth)
    )
    assert model.get_submatrix(0, matrix.values).shape == model.get_shape(0) == model.result_[0].shape


def test_an_unknown_method():
    with pytest.raises(dbicl.InputError, match="method must be"):
        dbicl.OrderPreservingBiclustering("simulate").fit(np.eye(5))


def test_the_masks_index_the_table_as_it_was_given():
    matrix, truth = dbicl.simulate((200, 20), blocks=[(60, 8)], noise=0.01)
    table = matrix.to_pandas().mul(100).add(1000).round()
    table.loc["__no_feature"] = 10_000
    table = table.iloc[::-1].reset_index()
    table.insert(1, "Length", np.arange(201) + 500)
    table.loc[table["feature"] == truth[0].features[0], truth[0].samples[0]] = np.nan
    model = dbicl.OrderPreservingBiclustering().fit(table)
    (rows, cols), found = model.get_indices(0), model.result_[0]
    assert model.result_.matrix_shape == (200, 20)
    assert (model.rows_.shape[1], model.n_features_in_) == table.shape
    assert (set(table["feature"][rows]), set(model.feature_names_in_[cols])) == (
        set(found.features),
        set(found.samples),
    )
    assert np.isnan(model.get_submatrix(0, table)).sum() == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["find", "bicspam", "unibic"])
def test_scikit_learns_own_checks_pass(method):
    check_estimator(dbicl.OrderPreservingBiclustering(method, options={"progress": False}), on_skip=None)

"""The searches behind scikit-learn's interface for biclustering."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

import dbicl
from dbicl.io.labels import as_text
from dbicl.io.matrix import assays_of, is_path
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import match_labels
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.model.options import FEWEST_COLS, FEWEST_ROWS, check_choice

try:
    from sklearn.base import BaseEstimator, BiclusterMixin
    from sklearn.utils.validation import validate_data
except ModuleNotFoundError:
    raise InputError('The estimator needs scikit-learn. Install it: pip install "dbicl[sklearn]"') from None


class OrderPreservingBiclustering(BiclusterMixin, BaseEstimator):  # type: ignore[misc]
    """Finds rows of ``X`` that follow one order of some of its columns, so genes are rows here too.

    Parameters
    ----------
    method
        ``"find"``, ``"bicspam"`` or ``"unibic"``.
    min_rows, min_cols, max_biclusters, alpha
        As in :func:`dbicl.find`. None leaves the method's own default.
    random_state
        The seed. None is seed 0, so that a fit repeats.
    options
        Any other keywords of the method.

    Attributes
    ----------
    result_ : Biclusters
        The full result, with orders, signs and p-values.
    rows_, columns_ : boolean arrays
        Biclusters × rows and biclusters × columns of ``X`` as it was given, with any that were not searched.
    """

    def __init__(
        self,
        method: str = "find",
        *,
        min_rows: int | float | None = None,
        min_cols: int | None = None,
        max_biclusters: int | None = None,
        alpha: float = 0.01,
        random_state: int | np.random.RandomState | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.min_rows = min_rows
        self.min_cols = min_cols
        self.max_biclusters = max_biclusters
        self.alpha = alpha
        self.random_state = random_state
        self.options = options

    def fit(self, X: Any, y: None = None) -> Self:
        """Search ``X``, which is anything that :func:`dbicl.open_matrix` takes."""
        check_choice("method", self.method, ("find", "bicspam", "unibic"))
        state = self.random_state
        seed = state.randint(2**31 - 1) if isinstance(state, np.random.RandomState) else state
        shared = {name: getattr(self, name) for name in ("min_rows", "min_cols", "max_biclusters", "alpha")}
        given = {name: value for name, value in {**shared, "seed": seed}.items() if value is not None}
        is_table = isinstance(X, pd.DataFrame)
        if is_table or _is_plain_array(X):
            X = validate_data(
                self,
                X,
                skip_check_array=is_table,
                accept_sparse="csr",
                ensure_all_finite=False,
                ensure_min_samples=FEWEST_ROWS,
                ensure_min_features=FEWEST_COLS,
            )
        self.result_ = getattr(dbicl, self.method)(X, **{**given, **(self.options or {})})
        self.rows_, self.columns_ = self.result_.biclusters_
        if is_table:
            # Reading a table sets aside its annotation columns, and rows that are only totals.
            axes, texts = self.result_.axes, X.select_dtypes(exclude="number").items()
            self.rows_ = _widened(self.rows_, axes.get_index(FEATURE), X.index, *(each for _, each in texts))
            self.columns_ = _widened(self.columns_, axes.get_index(SAMPLE), X.columns)
        self.n_features_in_ = self.columns_.shape[1]
        return self

    def get_submatrix(self, i: int, data: Any) -> Array:
        """The cells of bicluster ``i`` in ``data``, which is shaped as ``X`` was. They may be missing."""
        rows, cols = self.get_indices(i)
        if isinstance(data, pd.DataFrame):
            return np.asarray(data.iloc[rows, cols])
        cells: Array = (data.tocsr() if sparse.issparse(data) else np.asarray(data))[np.ix_(rows, cols)]
        return cells

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _is_plain_array(data: Any) -> bool:
    """Anything else has labels, lies on disk or has masked cells, which scikit-learn's checks would lose."""
    is_special = isinstance(data, np.ma.MaskedArray) or hasattr(data, "chunks") or hasattr(data, "var_names")
    return sparse.issparse(data) or not (is_special or is_path(data) or assays_of(data))


def _widened(masks: Array, searched: pd.Index, *labels: Any) -> Array:
    """Masks over what was searched, as masks over what was given, which one of ``labels`` names."""
    if len(searched) == len(labels[0]):
        return masks
    tried = (
        match_labels(pd.Index(as_text(searched)), pd.Index(as_text(each)).str.strip()) for each in labels
    )
    places = max(tried, key=lambda each: np.count_nonzero(each >= 0))
    if (places < 0).any():
        raise InputError(
            f'"{searched[places < 0][0]}" is not a label of X. Fit dbicl.open_matrix(X) instead.'
        )
    widened = np.zeros((len(masks), len(labels[0])), bool)
    widened[:, places] = masks
    return widened

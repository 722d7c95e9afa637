"""The searches behind scikit-learn's interface for biclustering."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

import dbicl
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice

try:
    from sklearn.base import BaseEstimator, BiclusterMixin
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
        Biclusters × rows and biclusters × columns.
    """

    def __init__(
        self,
        method: str = "find",
        *,
        min_rows: int | float | None = None,
        min_cols: int | None = None,
        max_biclusters: int = 100,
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
        self.result_ = getattr(dbicl, self.method)(X, **{**given, **(self.options or {})})
        self.n_features_in_ = self.result_.matrix_shape[1]
        self.rows_, self.columns_ = self.result_.biclusters_
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

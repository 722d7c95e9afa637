"""Cox's proportional hazards, with Efron's ties, for many models of one outcome at once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dbicl.model.arrays import Array

_MOST_STEPS = 60
_SETTLED = 1e-10
"""A model is fitted once a step changes its log likelihood by less."""


class Fits(NamedTuple):
    log_likelihood: Array
    coefficients: Array
    """Models × terms. One that should be infinite is large, and its error larger."""
    errors: Array


def fit_cox(times: Array, events: Array, terms: Array) -> Fits:
    """``terms`` is models × samples × terms, and ``events`` is 1, or 0 where the time is censored."""
    order = np.lexsort((events, -times))
    terms, died = terms[:, order], np.flatnonzero(events[order])
    risk_sets = _risk_sets(times[order], died)
    best = np.full(len(terms), -np.inf)
    coefficients, steps, errors = np.zeros((3, len(terms), terms.shape[2]))
    going = np.arange(len(terms))
    for _ in range(_MOST_STEPS):
        tried = (coefficients + steps)[going]
        with np.errstate(all="ignore"):
            likelihood, score, information = _derivatives(terms[going], tried, died, risk_sets)
            gain = np.where(np.isfinite(information).all(axis=(1, 2)), likelihood - best[going], -np.inf)
        # Newton's method overshoots where a few samples hold all the activity.
        steps[going[gain < 0]] /= 2
        better, covariance = going[gain >= 0], np.linalg.pinv(information[gain >= 0], hermitian=True)
        best[better] = likelihood[gain >= 0]
        coefficients[better] += steps[better]
        steps[better] = (covariance @ score[gain >= 0, :, None])[..., 0]
        errors[better] = np.sqrt(np.abs(covariance.diagonal(axis1=1, axis2=2)))
        if not len(going := going[np.abs(gain) > _SETTLED]):
            break
    return Fits(best, coefficients, errors)


def _risk_sets(times: Array, died: Array) -> sparse.csr_array:
    """Events × samples. It turns running sums over samples, latest first, into sums over those at risk.

    Of ``d`` tied events, the ``k``-th counts each of the ``d`` with a weight of 1 − k / d.
    """
    _, first, tie, n_tied = np.unique(times[died], True, True, True)
    start, n_tied, lines = died[first][tie], n_tied[tie], np.arange(len(died))
    gone = (died - start) / n_tied
    weights, places = np.append(1 - gone, gone * (start > 0)), np.append(start + n_tied, start) - 1
    return sparse.csr_array((weights, (np.tile(lines, 2), places.clip(0))), (len(died), len(times)))


def _derivatives(
    terms: Array, coefficients: Array, died: Array, risk_sets: sparse.csr_array
) -> tuple[Array, Array, Array]:
    """Each model's log partial likelihood, its gradient, and its information matrix."""
    log_hazard = (terms @ coefficients[..., None])[..., 0]
    log_hazard -= log_hazard.max(axis=1, keepdims=True)
    hazard = np.exp(log_hazard)[..., None]
    running = np.cumsum(np.concatenate([hazard, hazard * terms], axis=2), axis=1)
    sums = np.stack([each @ risk_sets.T for each in running.transpose(2, 0, 1)], axis=2)
    at_risk, means = sums[..., 0], sums[..., 1:] / sums[..., :1]
    cumulative_hazard = np.cumsum(((1 / at_risk) @ risk_sets)[:, ::-1], axis=1)[:, ::-1, None]
    return (
        (log_hazard[:, died] - np.log(at_risk)).sum(axis=1),
        (terms[:, died] - means).sum(axis=1),
        (terms * hazard * cumulative_hazard).mT @ terms - means.mT @ means,
    )

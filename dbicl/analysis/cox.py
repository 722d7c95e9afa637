"""Cox's proportional hazards, with Efron's ties, for many models that share an outcome and covariates."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dbicl.model.arrays import Array

_MOST_STEPS = 60
_SETTLED = 1e-10
"""A model is fitted once a step would raise its log likelihood by less."""
_CELLS_AT_ONCE = 2**17


class Fits(NamedTuple):
    log_likelihood: Array
    coefficients: Array
    """Models × terms. One that should be infinite is large, and its error larger."""
    errors: Array


def added_to(times: Array, events: Array, covariates: Array, levels: Array) -> tuple[Array, Array, Array]:
    """Each line of ``levels`` as one more term: its gain in log likelihood, coefficient and error."""
    null = fit_cox(times, events, covariates[None])
    start, fits = np.append(0, null.coefficients), []
    for some in np.array_split(levels, min(len(levels), 1 + levels.size * len(start) // _CELLS_AT_ONCE)):
        terms = np.dstack([some, np.broadcast_to(covariates, (len(some), *covariates.shape))])
        fits.append(fit_cox(times, events, terms, start))
    likelihood, coefficients, errors = map(np.concatenate, zip(*fits, strict=True))
    return likelihood - null.log_likelihood, coefficients[:, 0], errors[:, 0]


def fit_cox(times: Array, events: Array, terms: Array, start: Array | float = 0) -> Fits:
    """``terms`` is models × samples × terms, and ``events`` is 1, or 0 where the time is censored."""
    order = np.lexsort((events, -times))
    terms, died = terms.take(order, axis=1), np.flatnonzero(events[order])
    risk_sets = _risk_sets(times[order], died)
    best, going = np.full(len(terms), -np.inf), np.arange(len(terms))
    coefficients, steps, errors = np.zeros((3, len(terms), terms.shape[2]))
    coefficients += start
    for _ in range(_MOST_STEPS):
        tried = (coefficients + steps)[going]
        with np.errstate(all="ignore"):
            likelihood, score, information = _derivatives(terms[going], tried, died, risk_sets)
            rose = np.isfinite(information).all(axis=(1, 2)) & (likelihood >= best[going])
        # Newton's method overshoots where a few samples hold all the activity.
        steps[going[~rose]] /= 2
        better, covariance = going[rose], np.linalg.pinv(information[rose], hermitian=True)
        best[better], coefficients[better] = likelihood[rose], tried[rose]
        steps[better] = (covariance @ score[rose, :, None])[..., 0]
        errors[better] = np.sqrt(np.abs(covariance.diagonal(axis1=1, axis2=2)))
        if not len(going := going[~rose | ((score * steps[going]).sum(axis=1) > _SETTLED)]):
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
    hazard = np.exp(log_hazard)
    at_risk, weighted = (risk_sets @ hazard.T.cumsum(axis=0)).T, hazard[..., None] * terms
    means = np.stack([risk_sets @ each for each in weighted.cumsum(axis=1)]) / at_risk[..., None]
    weighted *= (risk_sets.T @ (1 / at_risk.T))[::-1].cumsum(axis=0)[::-1].T[..., None]
    return (
        (log_hazard[:, died] - np.log(at_risk)).sum(axis=1),
        np.einsum("mek->mk", terms.take(died, axis=1) - means),
        weighted.mT @ terms - means.mT @ means,
    )

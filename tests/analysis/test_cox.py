import numpy as np
import pytest
from scipy import optimize

from dbicl.analysis.cox import fit_cox


def naive_log_likelihood(coefficients, times, events, terms):
    hazard, total = np.exp(terms @ coefficients), 0.0
    for time in np.unique(times[events == 1]):
        tied = hazard[(times == time) & (events == 1)]
        gone = np.arange(len(tied)) / len(tied)
        total += np.log(tied / (hazard[times >= time].sum() - gone * tied.sum())).sum()
    return total


@pytest.mark.parametrize("n_times", [1, 6, 1000])
def test_each_model_maximises_efrons_likelihood(n_times):
    rng = np.random.default_rng(n_times)
    times, events, terms = (
        rng.integers(n_times, size=50),
        rng.integers(2, size=50),
        rng.normal(size=(3, 50, 2)),
    )
    events[times == times.max()] |= n_times > 1
    terms[0, :, 0] **= 5
    for own, likelihood, coefficients, errors in zip(terms, *fit_cox(times, events, terms), strict=True):

        def score(at, own=own):
            return optimize.approx_fprime(at, naive_log_likelihood, 1e-6, times, events, own)

        assert likelihood == pytest.approx(naive_log_likelihood(coefficients, times, events, own))
        assert score(coefficients) == pytest.approx(0, abs=0.01)
        information = -optimize.approx_fprime(coefficients, score, 1e-4)
        assert errors == pytest.approx(np.sqrt(np.linalg.inv(information).diagonal()), rel=0.01)

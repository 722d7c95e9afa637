"""Kaplan–Meier curves of the samples in which a bicluster is low, and of those in which it is high."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # Its statistics load only where they are used.

from dbicl.analysis.follow_up import FollowUp
from dbicl.model.arrays import Array
from dbicl.model.candidate import ON_OFF
from dbicl.model.on_off import is_on
from dbicl.model.options import check_choice

SPLITS = {"median": ("low", "high"), "tertiles": ("lowest third", "highest third"), "active": ("off", "on")}


class Arm(NamedTuple):
    name: str
    times: Array
    events: Array
    """True where the event was seen, and False where follow-up ended without it."""

    @property
    def censored(self) -> Any:
        return scipy.stats.CensoredData.right_censored(self.times, ~self.events)

    def survival(self) -> Any:
        """SciPy's estimate, with ``quantiles``, ``probabilities`` and ``confidence_interval``."""
        return scipy.stats.ecdf(self.censored).sf


def arms(activity: Array, kind: str, follow_up: FollowUp, split: str | None = None) -> list[Arm]:
    """The low and the high arm, of the samples whose activity and outcome are known. Either may be empty."""
    split = split or ("active" if kind == ON_OFF else "median")
    times, events = follow_up.times, follow_up.events
    check_choice("split", split, SPLITS)
    known = np.isfinite(activity) & np.isfinite(times) & np.isfinite(events)
    if split == "active" or not known.any():
        high = is_on(activity)
        low = ~high
    else:
        lower, upper = np.quantile(activity[known], [1 / 2, 1 / 2] if split == "median" else [1 / 3, 2 / 3])
        low, high = activity <= lower, activity > upper
    sides = zip(SPLITS[split], (low & known, high & known), strict=True)
    return [Arm(name, times[own], events[own] > 0) for name, own in sides]

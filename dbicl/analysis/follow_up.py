"""Censored times in a sample sheet: which columns they are, and what their cells mean."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.traits import cleaned, majority, words_of
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matching import MOST_LEVELS, sample_annotations

_TIME_WORDS = {
    *("time", "t", "futime", "tte", "duration", "followup", "follow", "fu", "contact"),
    *("days", "weeks", "months", "years", "day", "month", "year", "mo", "mos", "yr", "yrs"),
}
_EVENT_WORDS = {"event", "events", "e", "status", "stat", "fustat", "ind", "indicator"}
_CENSOR_WORDS = {"censor", "censored", "censoring", "cens", "cnsr"}
_FILLERS = {"to", "of", "in", "is", "up", "last", "free", "survival", "surv", "patient"}
_ENDPOINTS = {
    **dict.fromkeys(("os", "overall", "death", "dead", "died", "deceased", "vital"), "os"),
    **dict.fromkeys(("rfs", "relapse", "recurrence"), "rfs"),
    **dict.fromkeys(("pfs", "progression"), "pfs"),
    **dict.fromkeys(("dmfs", "mfs", "distant", "metastasis"), "dmfs"),
    **{name: name for name in ("dfs", "dss", "dfi", "pfi", "efs", "drfs", "bcr", "ttp")},
}
_STATES = {
    **dict.fromkeys(("1", "true", "yes", "y", "event", "dead", "deceased", "died", "death"), 1.0),
    **dict.fromkeys(("relapse", "relapsed", "recurred", "recurrence", "progressed", "progression"), 1.0),
    **dict.fromkeys(("0", "false", "no", "n", "censored", "alive", "living", "diseasefree"), 0.0),
}


class FollowUp(NamedTuple):
    times: Array
    events: Array
    """1 where the time ended in the event, and 0 where it is censored. Either is NaN where missing."""
    note: str = ""

    def pooled(self, groups: Array) -> "FollowUp":
        events = majority(np.nan_to_num(self.events, nan=-1).astype(int), groups)
        times = pd.Series(self.times).groupby(groups).mean().to_numpy()
        return FollowUp(times, np.where(events < 0, np.nan, events), self.note)


def read_follow_up(axes: xr.Dataset, survival: Any) -> FollowUp:
    """``survival`` names the time and the event."""
    if not isinstance(survival, tuple | list) or len(annotations := sample_annotations(axes, survival)) != 2:
        raise InputError('survival must name two annotations, as in ("time", "event").')
    time, event = survival
    times, missing = cleaned(annotations[time])
    if times.dtype != float or (times < 0).any():
        raise InputError(f'"{time}" must hold times, which are numbers from 0.')
    events = _events(annotations[event])
    if events is None:
        raise InputError(
            f'"{event}" must say whether each time ended in the event: 1 or 0, yes or no, or dead or alive.'
        )
    return FollowUp(times.to_numpy(), events, missing)


def _events(values: Array) -> Array | None:
    read, _ = cleaned(values)
    if read.dtype != float:
        # cBioPortal writes "1:DECEASED".
        states = read.str.lower().str.split(":").str[0].str.strip().map(_STATES).astype(float)
        return states.to_numpy() if states.count() == read.count() > 0 else None
    # R's survival package also takes 1 for censored and 2 for an event.
    read = read - 1 if set(read.dropna()) == {1, 2} else read
    return read.to_numpy() if read.count() and read.dropna().isin((0, 1)).all() else None


def evident_follow_up(annotations: Mapping[str, Array]) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """The pairs of time and event that names and values make plain, then other censored times, with why not.

    A time with no event column beside it is a number like any other, as in a time course.
    """
    times, events = {}, {}
    for name, values in annotations.items():
        words = set(words_of(name))
        subject = frozenset(
            _ENDPOINTS.get(word, word)
            for word in words - _TIME_WORDS - _EVENT_WORDS - _CENSOR_WORDS - _FILLERS
        )
        is_endpoint = subject <= set(_ENDPOINTS.values())
        if words and (is_endpoint or words & {"event", *_CENSOR_WORDS}) and _events(values) is not None:
            events[name] = subject
        elif words and (is_endpoint or words & _TIME_WORDS) and _are_times(values):
            times[name] = subject
    pairs, unpaired = [], {}
    for time, subject in times.items():
        own = [event for event in events if events[event] == subject]
        if not subject <= set(_ENDPOINTS.values()) and not own:
            continue
        own = own or [event for event in events if events[event] | subject == {"os"}]
        own = own or (list(events) if len(events) == 1 and not (subject and any(events.values())) else [])
        if len(own) == 1 and not (doubt := _doubt(annotations, time, own[0])):
            pairs.append((time, own[0]))
        elif own or (events and subject):
            cause = doubt if len(own) == 1 else "its event column is not plain"
            unpaired[time] = f"it seems to be a censored time, but {cause}. Name the pair with survival="
    return pairs, unpaired


def _are_times(values: Array) -> bool:
    """Follow-up has many lengths, where an experiment has a few time points."""
    read, _ = cleaned(values)
    return bool(read.dtype == float and read.nunique() > min(MOST_LEVELS, read.count() / 2))


def _doubt(annotations: Mapping[str, Array], time: str, event: str) -> str:
    if is_named_for_censoring(event):
        return f'1 in "{event}" may mean the event or its absence'
    times, events = cleaned(annotations[time])[0], pd.Series(_events(annotations[event]))
    if (times < 0).any():
        return "some of its values are below 0"
    # As with days to death, which the living lack.
    coverage = times.notna().groupby(events).mean()
    return f'it is missing for most samples of one "{event}"' if 2 * coverage.min() < coverage.max() else ""


def is_named_for_censoring(name: str) -> bool:
    return not _CENSOR_WORDS.isdisjoint(words_of(name))

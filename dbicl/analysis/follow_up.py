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
_ALIVE_WORDS = {"alive", "living", "survived", "survivor"}
_SURVIVAL_WORDS = {"survival", "surv", "free"}
_FILLERS = {"to", "of", "in", "is", "at", "up", "last", "patient", *_SURVIVAL_WORDS}
_ENDPOINTS = {
    **dict.fromkeys(("os", "overall", "death", "dead", "died", "deceased", "vital", *_ALIVE_WORDS), "os"),
    **dict.fromkeys(("rfs", "relapse", "recurrence"), "rfs"),
    **dict.fromkeys(("pfs", "progression", "progress"), "pfs"),
    **dict.fromkeys(("dmfs", "mfs", "distant", "metastasis"), "dmfs"),
    **{name: name for name in ("dfs", "dss", "dfi", "pfi", "efs", "drfs", "bcr", "ttp")},
}
_STATES = {
    **dict.fromkeys(("event", "dead", "deceased", "died", "death", "recurred/progressed"), 1.0),
    **dict.fromkeys(("relapse", "relapsed", "recurred", "recurrence", "progressed", "progression"), 1.0),
    **dict.fromkeys(("censored", "alive", "living", "diseasefree"), 0.0),
}
_FLAGS = {**dict.fromkeys(("1", "true", "yes", "y"), 1.0), **dict.fromkeys(("0", "false", "no", "n"), 0.0)}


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
    events, is_sure = _events(event, annotations[event])
    if events is None:
        raise InputError(
            f'"{event}" must say whether each time ended in the event: 1 or 0, yes or no, or dead or alive.'
        )
    notes = missing, "1 is taken for the event, not for its absence" * (not is_sure)
    return FollowUp(times.to_numpy(), events, ", and ".join(filter(None, notes)))


def _events(name: str, values: Array) -> tuple[Array | None, bool]:
    """1 for the event, or None if the cells cannot say. Then whether it is sure not to be the reverse."""
    read, words = cleaned(values)[0], set(words_of(name))
    if not (n_known := read.count()):
        return None, True
    if read.dtype == float:
        # R's survival package also takes 1 for censored and 2 for an event.
        flags = read - 1 if set(read.dropna()) == {1, 2} else read
    else:
        # cBioPortal writes "1:DECEASED".
        first = read.str.lower().str.split(":").str[0].str.strip()
        if (states := first.map(_STATES)).count() == n_known:
            return states.to_numpy(float), True
        flags = first.map(_FLAGS | _STATES).astype(float)
    if flags.isin((0, 1)).sum() < n_known:
        return None, True
    if words & _ALIVE_WORDS and not words & {"dead", "death", "deceased"}:
        return 1 - flags.to_numpy(), read.dtype != float or read.max() <= 1
    # A 1 under "censored", "relapse_free" or "overall_survival" is written for either.
    is_vague = words & (_CENSOR_WORDS | _ALIVE_WORDS) or (
        words & _SURVIVAL_WORDS and not words & _EVENT_WORDS
    )
    return flags.to_numpy(), not is_vague


def evident_follow_up(annotations: Mapping[str, Array]) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """The pairs of time and event that names and values make plain, then other censored times, with why not.

    A time with no event column beside it is a number like any other, as in a time course.
    """
    times, events, unreadable = {}, {}, []
    for name, values in annotations.items():
        words = set(words_of(name))
        subject = frozenset(
            _ENDPOINTS.get(word, word)
            for word in words - _TIME_WORDS - _EVENT_WORDS - _CENSOR_WORDS - _FILLERS
        )
        is_endpoint = subject <= set(_ENDPOINTS.values()) or words & _SURVIVAL_WORDS
        may_be_event = is_endpoint or words & {"event", *_CENSOR_WORDS}
        if words and may_be_event and _events(name, values)[0] is not None:
            events[name] = subject
        elif words and (is_endpoint or words & _TIME_WORDS) and _are_times(values):
            times[name] = subject
        elif may_be_event and words & (_EVENT_WORDS | _CENSOR_WORDS):
            unreadable.append(name)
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
        elif event := next((each for each in unreadable if _may_censor(each, time, annotations)), None):
            unpaired[time] = (
                f'it seems to be a censored time. Recode "{event}" as 1 for the event, and else 0'
            )
    return pairs, unpaired


def _may_censor(event: str, time: str, annotations: Mapping[str, Array]) -> bool:
    """As codes of competing risks or words such as "NED" do. A "status" in words beside "days" need not."""
    is_specific = {*words_of(time), *words_of(event)} & {
        "event",
        *_ENDPOINTS,
        *_SURVIVAL_WORDS,
        *_CENSOR_WORDS,
    }
    return bool(is_specific or cleaned(annotations[event])[0].dtype == float)


def _are_times(values: Array) -> bool:
    """Follow-up has many lengths, where an experiment has a few time points."""
    read, _ = cleaned(values)
    return bool(read.dtype == float and read.nunique() > min(MOST_LEVELS, read.count() / 2))


def _doubt(annotations: Mapping[str, Array], time: str, event: str) -> str:
    times, (events, is_sure) = cleaned(annotations[time])[0], _events(event, annotations[event])
    if not is_sure:
        return f'1 in "{event}" may mean the event or its absence'
    if (times < 0).any():
        return "some of its values are below 0"
    # As with days to death, which the living lack.
    coverage = times.notna().groupby(events).mean()
    return f'it is missing for most samples of one "{event}"' if 2 * coverage.min() < coverage.max() else ""

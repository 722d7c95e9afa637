"""BicSPAM's options, and the presets that fill in those that were not given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from dbicl.methods.bicspam.dynamic import dynamic_choices
from dbicl.methods.bicspam.structures import EXCLUSIVE, EXHAUSTIVE
from dbicl.methods.mining.mapping import MappingOptions, Survey
from dbicl.methods.mining.options import MiningOptions
from dbicl.model.errors import InputError
from dbicl.model.options import check_choice, check_count, check_share

PRESETS = ("default", "paper", "dynamic")
MERGES = ("overlap", "homogeneity", "none")
EXTENSIONS = ("statistical", "greedy", "support", "none")
FILTERS = ("statistical", "greedy", "remine", "none")

PAPER = {"normalise": "zscore", "discretise": "gaussian", "extend": ("none",), "filter": ("none",)}
PAPER_BOUNDARY = 0.1


@dataclass(frozen=True)
class ClosingOptions:
    merge: str = "overlap"
    overlap: float = 0.8
    homogeneity: float = 0.75
    extend: tuple[str, ...] = ("statistical",)
    filter: tuple[str, ...] = ("statistical",)
    exclusive: str = "none"
    exhaustive: str = "none"

    def __post_init__(self) -> None:
        check_choice("merge", self.merge, MERGES)
        check_share("overlap", self.overlap)
        check_share("homogeneity", self.homogeneity, zero=True)
        check_choice("exclusive", self.exclusive, EXCLUSIVE)
        check_choice("exhaustive", self.exhaustive, EXHAUSTIVE)
        for name, chosen, choices in (("extend", self.extend, EXTENSIONS), ("filter", self.filter, FILTERS)):
            for each in chosen:
                check_choice(name, each, choices)
            if "none" in chosen and len(chosen) > 1:
                raise InputError(f'{name} is {chosen!r}, but "none" cannot go with other strategies.')


@dataclass(frozen=True)
class SupportOptions:
    """With no fixed ``support``, it falls until one of the two stops is reached."""

    support: int | float | None = None
    stop_biclusters: int = 50
    stop_coverage: float = 0.1

    def __post_init__(self) -> None:
        if isinstance(self.support, int | np.integer):
            check_count("support", self.support, 1)
        elif self.support is not None:
            check_share("support as a share of the rows", self.support)
        check_count("stop_biclusters", self.stop_biclusters, 1)
        check_share("stop_coverage", self.stop_coverage)


class Settings(NamedTuple):
    mapping: MappingOptions
    mining: MiningOptions
    closing: ClosingOptions
    support: SupportOptions


_GROUPS = MappingOptions, MiningOptions, ClosingOptions, SupportOptions


def given_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """BicSPAM's own keywords that are not None, with a tuple wherever one value or several may be given."""
    names = [field.name for group in _GROUPS for field in fields(group)]
    given = {name: keywords[name] for name in names if keywords[name] is not None}
    for name in given.keys() & {"n_items", "extend", "filter"}:
        several = isinstance(given[name], Iterable) and not isinstance(given[name], str)
        given[name] = tuple(given[name]) if several else (given[name],)
    exact_only = sorted(given.keys() & {"epsilon", "risk", "max_patterns", "max_memory", "max_steps"})
    if exact_only and "support" not in given:
        raise InputError(f"{exact_only[0]} applies to mining at one support. Give support too, such as 0.1.")
    return given


def settle(preset: str, given: Mapping[str, Any], look: Callable[[], Survey] | None) -> Settings:
    """What was given, then the preset, then the defaults. Without ``look`` this only checks the options."""
    check_choice("preset", preset, PRESETS)
    chosen: dict[str, Any] = {} if preset == "default" else dict(PAPER)
    if preset == "dynamic" and look is not None:
        chosen |= dynamic_choices(look(), given)
    if "n_items" in given or "boundary" in given:
        chosen = {"normalise": "zscore", "discretise": "gaussian"} | chosen
    chosen |= given
    if chosen.get("discretise", "none") != "none":
        chosen = {"ties": "or", "boundary": PAPER_BOUNDARY} | chosen

    def build(kind: Any) -> Any:
        return kind(**{field.name: chosen[field.name] for field in fields(kind) if field.name in chosen})

    return Settings(*map(build, _GROUPS))

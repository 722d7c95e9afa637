"""BicSPAM (Henriques and Madeira 2014): map values to items, mine their orders, and close the result."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np

from dbicl.methods.bicspam.closing import Closer
from dbicl.methods.bicspam.containing import Named, holding, with_own_modules
from dbicl.methods.bicspam.dynamic import reading_of_ties
from dbicl.methods.bicspam.falling import FallingSupport
from dbicl.methods.bicspam.fixed import at_fixed_support
from dbicl.methods.bicspam.mapping import map_to_levels
from dbicl.methods.bicspam.options import ClosingOptions, Settings, settle
from dbicl.methods.bicspam.structures import cover_columns, cover_rows, make_exclusive
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.mapping import survey
from dbicl.prepare.pipeline import Prepared
from dbicl.select.shortlist import significant
from dbicl.select.significance import assess

MINED_COLS = 5


def search(
    prepared: Prepared, options: SearchOptions, preset: str, given: Mapping[str, Any], named: Named | None
) -> tuple[list[Candidate], dict[str, Any]]:
    engine, n_cols = prepared.engine, prepared.shape[1]
    look = cache(partial(survey, prepared.map_values, prepared.shape))
    grows = named is not None and named.are_rows and preset == "default" and "support" not in given
    if grows:
        # A named gene may run against the rest of its module, as XIST does against the Y genes.
        given = {"symmetries": "rows", **given}
    settings = engine.stage("settings", _settings, prepared, options, preset, given, look)
    prepared, alphabets = map_to_levels(prepared, settings.mapping, look)
    closer = replace(_closer(prepared, settings, options, n_cols), named=named)
    if settings.support.support is None:
        chosen, facts = FallingSupport(closer, alphabets, settings.support, options).run()
    else:
        chosen, facts = at_fixed_support(closer, alphabets, settings, options)
    as_in_find = closer.both_ways and settings.closing == ClosingOptions() and not settings.mapping.reorders
    if named and grows and as_in_find:
        chosen = with_own_modules(chosen, named, prepared, options)
    shaped = holding(engine.stage("structure", _give_structure, chosen, closer, options, n_cols), named)
    used = {name: value for group in settings for name, value in asdict(group).items()}
    return [_with_column_signs(each, closer.rules.mirror) for each in shaped], {**facts, "settings": used}


def _settings(
    prepared: Prepared, options: SearchOptions, preset: str, given: Mapping[str, Any], look: Any
) -> Settings:
    if options.min_rows is not None:
        # Whoever names the smallest bicluster wants support to fall that far.
        given = {"stop_biclusters": options.max_biclusters, "stop_coverage": 1.0, **given}
    settings = settle(preset, given, look)
    if "ties" in given or not settings.mapping.keeps_ranks:
        return settings
    return settings._replace(mining=replace(settings.mining, ties=reading_of_ties(prepared.ranks)))


def _closer(prepared: Prepared, settings: Settings, options: SearchOptions, n_cols: int) -> Closer:
    usual = min(MINED_COLS, max(3, n_cols // 2), n_cols)
    rules = settings.mining.rules(settings.mapping, 1, max(2, options.min_cols or usual), n_cols)
    closer = Closer(prepared, settings.closing, rules, settings.mapping.symmetries == "rows")
    if closer.extends and settings.support.support is None:
        # Noise breaks a long pattern, so a short one is mined and extension makes up the rest.
        return replace(closer, rules=rules._replace(min_cols=min(rules.min_cols, usual)))
    return closer


def _give_structure(
    chosen: list[Candidate], closer: Closer, options: SearchOptions, n_cols: int
) -> list[Candidate]:
    prepared, exclusive, exhaustive = closer.prepared, closer.options.exclusive, closer.options.exhaustive
    if exclusive != "none":
        chosen = significant(assess(make_exclusive(chosen, exclusive, n_cols), prepared), prepared, options)
    if exhaustive == "none" or not chosen:
        return chosen
    if exhaustive != "rows":
        chosen = cover_columns(chosen, prepared.ranks, n_cols)
    if exhaustive != "columns":
        chosen = cover_rows(chosen, prepared.ranks, closer.both_ways)
    return assess(chosen, prepared)


def _with_column_signs(candidate: Candidate, mirror: int) -> Candidate:
    """Negated copies become their columns with sign -1, facing so that most columns keep their sign."""
    if not mirror:
        return candidate
    cols, levels, signs = candidate.cols, candidate.levels, np.where(candidate.cols < mirror, 1, -1)
    if signs.sum() < 0:
        cols, levels, signs = cols[::-1], None if levels is None else levels[-1] - levels[::-1], -signs[::-1]
    return replace(candidate, cols=cols % mirror, levels=levels, col_signs=signs.astype(np.int8))

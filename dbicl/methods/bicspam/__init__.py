"""BicSPAM (Henriques and Madeira 2014): map values to items, mine their orders, and close the result."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods import find
from dbicl.methods.bicspam.closing import Closer
from dbicl.methods.bicspam.dynamic import reading_of_ties
from dbicl.methods.bicspam.falling import FallingSupport
from dbicl.methods.bicspam.options import ClosingOptions, Settings, settle
from dbicl.methods.bicspam.structures import cover_columns, cover_rows, make_exclusive
from dbicl.methods.find.responses import responses_beside
from dbicl.methods.mining.database import Levels
from dbicl.methods.mining.exact import mine
from dbicl.methods.mining.mapping import Mapper, MappingOptions, Survey, fit_mapper, survey
from dbicl.methods.mining.options import BudgetError
from dbicl.model.arrays import Array
from dbicl.model.candidate import ORDER, Candidate
from dbicl.model.errors import InputError
from dbicl.model.options import SearchOptions
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.ranks import encode
from dbicl.prepare.recipe import Runs
from dbicl.select.shortlist import holding, select, significant
from dbicl.select.significance import assess

MINED_COLS = 5

Found = tuple[list[Candidate], dict[str, Any]]


def search(
    prepared: Prepared,
    options: SearchOptions,
    preset: str,
    given: Mapping[str, Any],
    named: Array | None,
    transposed: bool,
) -> Found:
    """Each bicluster holds one of the ``named`` features. They are the columns if ``transposed``."""
    engine, n_cols = prepared.engine, prepared.shape[1]
    look = cache(partial(survey, prepared.map_values, prepared.shape))
    grows = named is not None and not transposed and preset == "default" and "support" not in given
    if grows:
        # A named gene may run against the rest of its module, as XIST does against the Y genes.
        given = {"symmetries": "rows", **given}
    settings = engine.stage("settings", _settings, prepared, options, preset, given, look)
    prepared, alphabets = _map_to_levels(prepared, settings.mapping, look)
    wanted = partial(_holding_columns, named, n_cols) if transposed else partial(holding, named)
    usual = min(MINED_COLS, max(3, n_cols // 2), n_cols)
    rules = settings.mining.rules(settings.mapping, 1, max(2, options.min_cols or usual), n_cols)
    closer = Closer(prepared, options, settings.closing, rules, settings.mapping.symmetries == "rows", wanted)
    if settings.support.support is not None:
        chosen, facts = _at_fixed_support(closer, alphabets, settings)
    else:
        if closer.extends:
            # Noise breaks a long pattern, so a short one is mined and extension makes up the rest.
            closer = replace(closer, rules=rules._replace(min_cols=min(rules.min_cols, usual)))
        chosen, facts = FallingSupport(closer, alphabets, settings.support).run()
        is_plain = preset == "default" and settings.closing == ClosingOptions()
        if is_plain and not (settings.mapping.reorders or transposed):
            responses = responses_beside(chosen, prepared, options.alpha, closer.both_ways)
            chosen = closer.chosen(chosen + responses)
            if grows and closer.both_ways:
                chosen = _with_own_modules(chosen, named, prepared, options)
    shaped = wanted(engine.stage("structure", _give_structure, chosen, closer, n_cols))
    used = {name: value for group in settings for name, value in asdict(group).items()}
    return [_with_column_signs(each, rules.mirror) for each in shaped], {**facts, "settings": used}


def _settings(
    prepared: Prepared, options: SearchOptions, preset: str, given: Mapping[str, Any], look: Any
) -> Settings:
    if options.min_rows is not None:
        # Whoever names the smallest bicluster wants support to fall that far.
        given = {"stop_biclusters": options.max_biclusters, "stop_coverage": 1.0, **given}
    settings = settle(preset, given, look)
    if "ties" in given or not settings.mapping.keeps_ranks:
        return settings
    return settings._replace(mining=replace(settings.mining, ties=reading_of_ties(prepared.sample_ranks())))


def _map_to_levels(
    prepared: Prepared, options: MappingOptions, look: Callable[[], Survey]
) -> tuple[Prepared, list[Partitions[Levels]]]:
    """The matrix as closing and the null model must see it, and its levels in each alphabet."""
    mapper = prepared.engine.stage("mapping", fit_mapper, options, look)
    alphabets = options.alphabets(prepared.shape[1])
    if options.reorders:
        prepared = prepared.with_ranks(prepared.map_values(_mapped_ranks, mapper, prepared.recipe.runs))
    if options.keeps_ranks:
        return prepared, [prepared.ranks.map(_as_levels, options.symmetries == "rows")]
    return prepared, [prepared.map_values(mapper.levels, n_items) for n_items in alphabets]


def _mapped_ranks(values: Array, first_row: int, mapper: Mapper, runs: Runs) -> Ranks:
    return encode(mapper.values(values), first_row, runs.at(first_row, len(values)))


def _as_levels(ranks: Ranks, mirrored: bool) -> Levels:
    return Levels(ranks.codes, ranks.codes, ranks.first_row, mirrored)


def _at_fixed_support(closer: Closer, alphabets: list[Partitions[Levels]], settings: Settings) -> Found:
    n_rows, n_cols = closer.prepared.shape
    support = SearchOptions(settings.support.support).fewest_rows(n_rows)
    if support > n_rows:
        raise InputError(f"support is {support}, but the matrix has only {n_rows} rows.")
    rules, pool, mined = closer.rules_at(support, closer.rules.min_cols), [], []
    for levels in alphabets:
        try:
            patterns, facts = mine(levels, rules, n_cols, settings.mining, closer.search.seed)
        except BudgetError as error:
            raise BudgetError(str(error).replace("min_rows", "support")) from None
        found, n_left = levels.engine.stage("closing", closer.close_all, patterns, levels, support)
        pool += found
        mined.append({**facts, "patterns": len(patterns.tokens), "patterns_not_closed": n_left})
    return closer.chosen(pool), {"support": support, "alphabets": mined}


def _holding_columns(named: Array | None, n_cols: int, found: list[Candidate]) -> list[Candidate]:
    """A column's negated copy counts as the column."""
    return [each for each in found if named is None or np.isin(named, each.cols % n_cols).any()]


def _with_own_modules(
    mined: list[Candidate], named: Array | None, prepared: Prepared, options: SearchOptions
) -> list[Candidate]:
    """A gene's own module is seldom frequent enough to be mined, so it is grown from the gene too."""
    grown = find.search(prepared, options, named)[0]
    orders = select([*mined, *(each for each in grown if each.kind == ORDER)], prepared, options)
    return [*(each for each in grown if each.kind != ORDER), *orders][: options.max_biclusters]


def _give_structure(chosen: list[Candidate], closer: Closer, n_cols: int) -> list[Candidate]:
    prepared, exclusive, exhaustive = closer.prepared, closer.options.exclusive, closer.options.exhaustive
    if exclusive != "none":
        chosen = significant(
            assess(make_exclusive(chosen, exclusive, n_cols), prepared), prepared, closer.search
        )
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

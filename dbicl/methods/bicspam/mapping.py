"""The mapping step on the workers: the levels that are mined, and the ranks that they stand for."""

from collections.abc import Callable

from dbicl.engine.partitions import Partitions
from dbicl.model.arrays import Array
from dbicl.model.levels import Levels
from dbicl.model.ranks import Ranks
from dbicl.prepare.mapping import Mapper, MappingOptions, Survey, fit_mapper, to_levels
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.ranks import encode
from dbicl.prepare.recipe import Runs


def map_to_levels(
    prepared: Prepared, options: MappingOptions, look: Callable[[], Survey]
) -> tuple[Prepared, list[Partitions[Levels]]]:
    """The matrix as closing and the null model must see it, and its levels in each alphabet."""
    mapper = prepared.engine.stage("mapping", fit_mapper, options, look)
    alphabets = options.alphabets(prepared.shape[1])
    if options.reorders:
        prepared = prepared.with_ranks(prepared.map_values(_mapped_ranks, mapper, prepared.recipe.runs))
    if options.keeps_ranks:
        return prepared, [prepared.ranks.map(ranks_as_levels, options.symmetries == "rows")]
    return prepared, [prepared.map_values(to_levels, mapper, n_items) for n_items in alphabets]


def _mapped_ranks(values: Array, first_row: int, mapper: Mapper, runs: Runs) -> Ranks:
    return encode(mapper.values(values), first_row, runs.at(first_row, len(values)))


def ranks_as_levels(ranks: Ranks, mirrored: bool) -> Levels:
    return Levels(ranks.codes, ranks.codes, ranks.first_row, mirrored)

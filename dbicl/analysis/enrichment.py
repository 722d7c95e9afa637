"""Over-representation of gene sets in biclusters."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from dbicl.analysis.corrections import CORRECTIONS, corrected
from dbicl.analysis.gene_mapping import Background
from dbicl.analysis.hypergeometric import log_tail
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.gene_sets import GeneSets
from dbicl.model.options import check_choice, check_count, check_share
from dbicl.model.ragged import Ragged
from dbicl.result.biclusters import Biclusters

DIRECTIONS = {"both": (1, -1), "rising": (1,), "falling": (-1,)}
_BATCH_TESTS = 1 << 17


@dataclass(frozen=True)
class EnrichmentOptions:
    alpha: float
    correction: str
    min_size: int
    max_size: int | None
    direction: str

    def __post_init__(self) -> None:
        check_share("alpha", self.alpha)
        check_choice("correction", self.correction, CORRECTIONS)
        check_choice("direction", self.direction, DIRECTIONS)
        check_count("min_size", self.min_size, 1)
        if self.max_size is not None:
            check_count("max_size", self.max_size, self.min_size)


def enriched_sets(
    result: Biclusters, sets: GeneSets, background: Background, options: EnrichmentOptions
) -> pd.DataFrame:
    """The tests that pass ``alpha``, corrected within each bicluster for every set of the right size."""
    sizes = np.diff(background.membership.indptr)
    tested = np.flatnonzero((sizes >= options.min_size) & (sizes <= (options.max_size or math.inf)))
    if not len(tested):
        raise InputError(
            f"No gene set has {sizes_text(options.min_size, options.max_size)} of the matrix's genes; "
            f"the largest has {sizes.max()}. Change min_size or max_size, or check that the ids match."
        )
    membership, sizes = background.membership[tested], sizes[tested].astype(np.int64)
    by_gene = membership.T.tocsr()
    strata = np.equal.outer(background.strata, np.unique(background.strata)).astype(float)
    shares = (membership @ strata / strata.sum(axis=0)).T
    step = max(1, _BATCH_TESTS // len(tested))
    tables = []
    for start in range(0, max(1, len(result)), step):
        batch = result[start : start + step]
        genes = _genes_of(batch, background, DIRECTIONS[options.direction])
        drawn = np.diff(genes.indptr).astype(np.int64)
        overlap, expected = (genes @ by_gene).toarray(), np.maximum(genes @ strata @ shares, 1e-9)
        # Any proteins are rich in what a proteome is rich in. So each gene is compared with those of its own
        # assays, and the population is the one that expects that overlap. With one assay it is all the genes.
        population = np.floor(drawn[:, None] * sizes / expected + 1e-6)
        log_p = log_tail(overlap, population, sizes, drawn[:, None])
        values = {"p": np.exp(log_p), "log10_p": log_p / math.log(10), **corrected(np.exp(log_p))}
        which, term = np.nonzero(values[CORRECTIONS[options.correction]] <= options.alpha)
        order = np.lexsort((log_p[which, term], which))
        which, term = which[order], term[order]
        columns = {
            "bicluster": batch.ids[which],
            "term": sets.names[tested[term]],
            "description": sets.descriptions[tested[term]],
            "overlap": overlap[which, term],
            "n_genes": drawn[which],
            "set_size": sizes[term],
            "fold": overlap[which, term] / expected[which, term],
            **{name: each[which, term] for name, each in values.items()},
            "genes": _shared_genes(genes, membership, which, term, background.names),
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat([each for each in tables if len(each)] or tables[:1], ignore_index=True)
    # pandas 3 infers its string type from the cells, of which an empty table has none.
    table = table.astype(dict.fromkeys(("term", "description", "genes"), str))
    table.attrs = {"n_sets": len(tested), **vars(options), **background.facts}
    return table


def sizes_text(least: int, most: int | None) -> str:
    return f"{least} to {most}" if most else f"{least} or more"


def _genes_of(result: Biclusters, background: Background, signs: tuple[int, ...]) -> sparse.csr_array:
    """Biclusters × genes, 0 or 1."""
    genes = background.gene_of_row[result.row_indices]
    kept = (genes >= 0) & np.isin(result.row_signs, signs)
    owners = np.repeat(np.arange(len(result)), result.n_rows)
    shape = len(result), len(background.names)
    return (sparse.csr_array((np.ones(kept.sum()), (owners[kept], genes[kept])), shape) > 0).astype(np.int32)


def _shared_genes(
    genes: sparse.csr_array, membership: sparse.csr_array, which: Array, term: Array, names: Array
) -> Array:
    texts = []
    for bicluster in np.unique(which):
        own = genes[[bicluster]].indices
        own = own[np.argsort(names[own])]
        shared = membership[term[which == bicluster]][:, own].sorted_indices()
        texts += [", ".join(each) for each in Ragged(shared.indptr, names[own][shared.indices]).pieces()]
    return np.array(texts, object)

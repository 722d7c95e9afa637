"""``enrich``: which gene sets each bicluster is rich in."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from dbicl.analysis.enrichment import EnrichmentOptions, enriched_sets
from dbicl.analysis.gene_mapping import describe_mapping, map_genes
from dbicl.api.arguments import ResultLike, as_result
from dbicl.io.gene_sets import GeneSetsLike, Path, read_gene_sets
from dbicl.io.reading import notice
from dbicl.model.features import bare
from dbicl.model.matrix import FEATURE, SYMBOL
from dbicl.result.display import with_hubs


def enrich(
    result: ResultLike,
    gene_sets: GeneSetsLike,
    *,
    ontology: Path | None = None,
    alpha: float = 0.05,
    correction: str = "bh",
    min_size: int = 5,
    max_size: int | None = None,
    direction: str = "both",
    key: str | Mapping[Any, Any] | pd.Series | None = None,
    background: str | Collection[str] = "matrix",
    modality: str | None = None,
) -> pd.DataFrame:
    """Test every bicluster for every gene set, by the hypergeometric distribution. Needs no network.

    Returns a line for each test that passes, by bicluster and then by p-value. What could not be matched
    is logged, and kept in the table's ``attrs``.

    Parameters
    ----------
    gene_sets, ontology
        GMT files, GAF files with their OBO file, a dict of lists, or what :func:`dbicl.read_gene_sets` gave.
    alpha, correction
        Keep what passes ``alpha`` after ``"bh"`` (Benjamini–Hochberg) or ``"bonferroni"``, within each
        bicluster. An ``alpha`` of 1 keeps every test.
    min_size, max_size
        Test the sets that have this many genes in the background.
    direction
        Test ``"both"`` kinds of row together, or only the ``"rising"`` or the ``"falling"`` ones.
    key
        The feature annotation that holds the genes' ids, or ``"feature"`` for the labels. By default it is
        ``symbol`` or the labels, whichever match more. Or a dict or a Series from label to id, as for probes.
    background
        ``"matrix"`` is all the genes that the search could have chosen, ``"annotated"`` those of them in
        any set, and a list those of them in it.
    modality
        The one modality to test. By default, all but those that the sets hardly cover.
    """
    options = EnrichmentOptions(alpha, correction, min_size, max_size, direction)
    result = as_result(result)
    sets = read_gene_sets(gene_sets, ontology=ontology)
    axes = result.axes
    if isinstance(key, Mapping | pd.Series):
        ids = pd.Series(key, dtype=object).dropna().astype(str).rename(index=bare)
        ids = ids.groupby(level=0).agg("///".join)
        symbols = ids.reindex(axes.get_index(FEATURE).map(bare), fill_value="").to_numpy(object)
        axes, key = axes.assign_coords({SYMBOL: (FEATURE, symbols)}), SYMBOL
    genes = map_genes(axes, sets, key, background, modality, result.eligible)
    table = enriched_sets(result, sets, genes, options)
    notice(describe_mapping(genes.facts))
    assays = result.attrs.get("preparation", {}).get("modalities", ())
    if result.eligible is None and any(each.get("rows_set_aside") for each in assays):
        notice("This result is too old to say which rows were set aside, so they count. Search again.")
    return with_hubs(table, result)

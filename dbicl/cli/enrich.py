"""``dbicl enrich``."""

from typing import Any

import click

from dbicl.cli.analysis_options import enrichment_options, table_options


@click.command("enrich", short_help="Test each bicluster for gene sets, from GMT or from GAF with OBO.")
@click.argument("path", metavar="RESULT")
@click.argument("gene_sets", metavar="GENE_SETS...", nargs=-1, required=True)
@table_options
@enrichment_options
def command(path: str, gene_sets: Any, enrichment: dict[str, Any]) -> Any:
    """Test each bicluster of RESULT for the sets in GMT files, or in GAF files with --ontology.

    The test is hypergeometric, with the matrix's genes as the background. It needs no network.
    """
    from dbicl.api.enrich import enrich

    return enrich(path, gene_sets, **enrichment)

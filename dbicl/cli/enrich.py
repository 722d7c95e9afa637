"""``dbicl enrich``."""

from typing import Any

import click

from dbicl.cli.analysis_options import enrichment_options, table_options


@click.command("enrich", short_help="Test each bicluster for gene sets, from GMT or from GAF with OBO.")
@click.argument("path", metavar="RESULT")
@click.argument("files", metavar="GENE_SETS...", nargs=-1)
@click.option("--gene-sets", multiple=True, metavar="FILE", help="The same, spelled as in dbicl report.")
@table_options
@enrichment_options
def command(path: str, gene_sets: Any, enrichment: dict[str, Any]) -> Any:
    """Test each bicluster of RESULT for the sets in GMT files, or in GAF files with --ontology.

    The test is hypergeometric, with the matrix's genes as the background. It needs no network.
    """
    if gene_sets is None:
        raise click.UsageError("Name a file of gene sets after the result.")

    from dbicl.api.enrich import enrich

    return enrich(path, gene_sets, **enrichment)

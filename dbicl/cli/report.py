"""``dbicl report``."""

from typing import Any

import click

from dbicl.cli.analysis_options import enrichment_options
from dbicl.cli.convert import named_assays


@click.command("report", short_help="Write a result as one offline HTML page, with figures.")
@click.argument("path", metavar="RESULT")
@click.option("-o", "--output", required=True, metavar="REPORT.html", help="The page to write.")
@click.option("--overwrite", is_flag=True, help="Replace the output.")
@click.option(
    "--matrix", multiple=True, metavar="INPUT", help="The input, if it has moved. Repeat for assays."
)
@click.option("--samples", metavar="FILE", help="A sample sheet, to draw and to test.")
@click.option("--survival", nargs=2, metavar="TIME EVENT", help="Test and draw these as survival.")
@click.option("--title", help="The page's heading.")
@click.option("--max-figures", default=1000, show_default=True, help="How many biclusters get a heatmap.")
@click.option("--gene-sets", multiple=True, metavar="FILE", help="GMT or GAF, for enrichment. Repeatable.")
@enrichment_options
def command(
    path: str, output: str, matrix: tuple[str, ...], enrichment: dict[str, Any], **options: Any
) -> None:
    """Write RESULT as one page on which to search its biclusters, see their figures, and copy their genes."""
    from dbicl.api.report import report
    from dbicl.io.location import Location

    report(path, output, matrix=named_assays(matrix) if matrix else None, **options, **enrichment)
    click.echo(f"Wrote {Location.of(output)}")

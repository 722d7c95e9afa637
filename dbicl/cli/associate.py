"""``dbicl associate``."""

from typing import Any

import click

from dbicl.cli.analysis_options import table_options


@click.command("associate", short_help="Test each bicluster against sample annotations.")
@click.argument("path", metavar="RESULT")
@click.option("--samples", metavar="FILE", help="A sample sheet to join by label.")
@click.option("--annotation", multiple=True, metavar="NAME", help="Test only this one. Repeatable.")
@click.option("--categorical", multiple=True, metavar="NAME", help="Its numbers are only codes. Repeatable.")
@table_options
def command(path: str, samples: str | None, annotation: tuple[str, ...], categorical: tuple[str, ...]) -> Any:
    """Test whether the samples of each bicluster of RESULT, or their order, go with an annotation."""
    from dbicl.api.associate import associate

    return associate(path, samples, annotations=annotation or None, categorical=categorical)

"""``dbicl associate``."""

from typing import Any

import click

from dbicl.cli.analysis_options import table_options


@click.command("associate", short_help="Test each bicluster against sample annotations.")
@click.argument("path", metavar="RESULT")
@click.option("--samples", metavar="FILE", help="A sample sheet to join by label.")
@click.option("--annotation", multiple=True, metavar="NAME", help="Test only this one. Repeatable.")
@click.option("--categorical", multiple=True, metavar="NAME", help="Its numbers are only codes. Repeatable.")
@click.option("--covariate", multiple=True, metavar="NAME", help="Adjust every test for it. Repeatable.")
@click.option("--survival", nargs=2, metavar="TIME EVENT", help="Test these by Cox's model.")
@click.option("--matrix", metavar="INPUT", help="Test in this cohort, which --samples then describes.")
@table_options
def command(path: str, annotation: tuple[str, ...], covariate: tuple[str, ...], **options: Any) -> Any:
    """Test whether the activity of each bicluster of RESULT goes with an annotation, or with survival."""
    from dbicl.api.associate import associate

    return associate(path, annotations=annotation or None, covariates=covariate, **options)

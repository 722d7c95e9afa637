"""``dbicl export``."""

from typing import Any

import click

from dbicl.model.errors import InputError

_TEXT_FORMATS = ("tsv", "csv", "gmt", "json", "blocks")


@click.command("export", short_help="Write a result for other tools: tables, GMT, JSON, R or AnnData.")
@click.argument("path", metavar="RESULT")
@click.option("-o", "--output", metavar="PATH", help="A file or a folder.  [default: standard output]")
@click.option(
    "--format",
    type=click.Choice([*_TEXT_FORMATS, "parquet", "biclust", "h5ad"]),
    help="[default: by the output's ending]",
)
@click.option(
    "--table",
    type=click.Choice(["members", "summary", "activity", "active"]),
    help="Which table.  [default: members]",
)
@click.option(
    "--matrix", metavar="INPUT", help="The matrix that was searched, if the result holds no activity."
)
@click.option("--symbols", is_flag=True, help="Name features by gene symbol, in gmt and blocks.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
def command(path: str, output: str | None, matrix: str | None, overwrite: bool, **options: Any) -> None:
    """Write a result in a format that other tools read.

    tsv, csv and parquet hold one table; an output without an ending becomes a folder with all. biclust is
    a folder with the two membership matrices of R's biclust package.
    """
    from dbicl.io.exports import export, writer
    from dbicl.io.result_store import open_result

    result = open_result(path)
    if matrix is not None:
        from dbicl.api.activity import with_activity

        result = with_activity(result, matrix)
    if output not in (None, "-"):
        files = export(result, str(output), overwrite=overwrite, **options)
        click.echo(f"Wrote {', '.join(files)}")
    elif (kind := options["format"] or "tsv") in _TEXT_FORMATS:
        with click.open_file("-", "wb") as stream:
            writer(result, kind, options["table"], options["symbols"])(stream)
    else:
        raise InputError(f"{kind} cannot go to standard output. Name a path with -o.")

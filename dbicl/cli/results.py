"""The commands that show a result or hand it on: ``show`` and ``export``."""

import json
from typing import Any

import click

import dbicl
from dbicl.cli.input_options import input_options
from dbicl.model.errors import InputError

_TEXT_FORMATS = ("tsv", "csv", "gmt", "json", "blocks")


@click.command(short_help="List a result's biclusters, or see how a matrix is read.")
@click.argument("path", metavar="RESULT|MATRIX")
@click.argument("bicluster", type=int, required=False)
@click.option("-n", "--top", type=click.IntRange(0), default=20, help="How many to list: 20, or with 0 all.")
@click.option("--record", is_flag=True, help="Print the method, options, seed, version and source as JSON.")
@input_options
def show(path: str, bicluster: int | None, top: int, record: bool, reading: dict[str, Any]) -> None:
    """List the biclusters of a result, or give the id of one to see its features and samples.

    Given a matrix, show how it is read: its shape, its annotations and its first values.
    """
    from dbicl.io.result_store import is_result
    from dbicl.io.summary import describe_matrix
    from dbicl.result.display import as_lines, in_full

    if not (is_result(path) or record or bicluster is not None):
        click.echo(describe_matrix(dbicl.open_matrix(path, **reading)))
        return
    if reading:
        raise InputError("The reading options apply to a matrix, not to a result. Leave them out.")
    result = dbicl.open_result(path)
    if record:
        click.echo(json.dumps(result.attrs, indent=2))
    elif bicluster is not None:
        click.echo(in_full(result.by_id(bicluster)))
    else:
        click.echo(as_lines(result, top or len(result), in_detail=True))
        if 0 < top < len(result):
            click.echo("Add -n 0 to list them all, or an id to see one in full.", err=True)


@click.command(short_help="Write a result for other tools: tables, GMT, JSON, R or AnnData.")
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
@click.option("--matrix", metavar="INPUT", help="The searched matrix, if the result holds no activity.")
@click.option("--symbols", is_flag=True, help="Name features by gene symbol, in gmt and blocks.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
def export(path: str, output: str | None, matrix: str | None, overwrite: bool, **options: Any) -> None:
    """Write a result in a format that other tools read.

    tsv, csv and parquet hold one table; an output without an ending becomes a folder with all. biclust is
    a folder with the two membership matrices of R's biclust package.
    """
    from dbicl.io.exports import export, writer

    result = dbicl.open_result(path)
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

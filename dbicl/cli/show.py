"""``dbicl show``."""

from typing import Any

import click

from dbicl.cli.input_options import input_options
from dbicl.model.errors import InputError


@click.command("show", short_help="List a result's biclusters, or see how a matrix is read.")
@click.argument("path", metavar="RESULT|MATRIX")
@click.argument("bicluster", type=int, required=False)
@click.option(
    "-n", "--top", type=click.IntRange(0), default=20, show_default=True, help="How many to list; 0 for all."
)
@click.option("--record", is_flag=True, help="Print the method, options, seed, version and source as JSON.")
@input_options
def command(path: str, bicluster: int | None, top: int, record: bool, reading: dict[str, Any]) -> None:
    """List the biclusters of a result, or give the id of one to see its features and samples.

    Given a matrix, show how it is read: its shape, its annotations and its first values.
    """
    import json

    from dbicl.io.matrix import open_matrix
    from dbicl.io.result_store import is_result, open_result
    from dbicl.io.summary import describe_matrix
    from dbicl.result.display import as_lines, in_full

    if not (is_result(path) or record or bicluster is not None):
        click.echo(describe_matrix(open_matrix(path, **reading)))
        return
    if reading:
        raise InputError("The reading options apply to a matrix, not to a result. Leave them out.")
    result = open_result(path)
    if record:
        click.echo(json.dumps(result.attrs, indent=2))
    elif bicluster is not None:
        click.echo(in_full(result.by_id(bicluster)))
    else:
        click.echo(as_lines(result, top or len(result), result.attrs.get("source")))
        if 0 < top < len(result):
            click.echo("Add -n 0 to list them all, or an id to see one in full.", err=True)

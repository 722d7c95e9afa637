"""``dbicl run``: search a matrix and store the result."""

from collections.abc import Callable
from typing import Any

import click

import dbicl
from dbicl.cli.cluster_options import cluster_options
from dbicl.cli.convert import named_assays
from dbicl.cli.input_options import input_options
from dbicl.cli.run_help import GroupedCommand
from dbicl.cli.search_options import METHODS, OWN_OPTIONS, SHARED_OPTIONS, given_options
from dbicl.model.display import counted


def _with_search_options(command: Callable[..., None]) -> click.Command:
    built = click.command("run", cls=GroupedCommand)(command)
    own = {option.name: option for method in METHODS for option in OWN_OPTIONS[method]}
    built.params[4:4] = [*SHARED_OPTIONS, *own.values()]
    return built


@_with_search_options
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="RESULT.zarr", help="Where to store the result.")
@click.option("--overwrite", is_flag=True, help="Replace the output, if it is a dbicl store.")
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="find",
    show_default=True,
    help="The search.",
)
@input_options
@cluster_options
def command(
    inputs: tuple[str, ...],
    output: str | None,
    overwrite: bool,
    method: str,
    reading: dict[str, Any],
    execution: dict[str, Any],
    dry_run: bool,
    **flags: Any,
) -> None:
    """Search a matrix for biclusters. Rows are features and columns are samples.

    Several inputs are assays of one study, and their samples are aligned by label.
    """
    options = given_options(method, flags)
    if output is None and not dry_run:
        raise click.UsageError("Say where to store the result, as in -o result.zarr.")

    from dbicl.io.location import redact
    from dbicl.io.result_store import check_result_path

    if output is not None:
        check_result_path(output, overwrite=overwrite)
    matrix = dbicl.open_matrix(named_assays(inputs), progress=execution["progress"], **reading)
    if dry_run:
        from dbicl.api.dry_run import estimate_run

        estimate = estimate_run(
            matrix, method, options.get("partition_rows"), options.get("covered_rows"), execution["client"]
        )
        click.echo(estimate)
        estimate.plan.check()
        return
    result = getattr(dbicl, method)(matrix, **options, **execution)
    result.save(output, overwrite=overwrite)
    n_rows, n_cols = result.matrix_shape
    click.echo(
        f"{counted(len(result), 'bicluster')} in {n_rows:,} × {n_cols:,}, stored in {redact(str(output))}"
    )
    if len(result):
        click.echo("See them with `dbicl show`, or `dbicl report` for a page with figures.")

"""``dbicl project``."""

from typing import Any

import click

from dbicl.cli.analysis_options import table_options
from dbicl.cli.input_options import input_options


@click.command("project", short_help="Test whether each bicluster holds in another cohort.")
@click.argument("path", metavar="RESULT")
@click.argument("cohort", metavar="MATRIX")
@click.option("--batch", metavar="NAME", help="A sample annotation of MATRIX whose effect is removed.")
@click.option("--activity", is_flag=True, help="Give each sample's activity in place of the tests.")
@table_options
@input_options
def command(path: str, cohort: str, batch: str | None, activity: bool, reading: dict[str, Any]) -> Any:
    """Test whether the genes of each bicluster of RESULT move together in MATRIX, by label or symbol."""
    from dbicl.io.matrix import open_matrix
    from dbicl.io.memberships import by_name
    from dbicl.io.result_store import open_result

    result, matrix = open_result(path), open_matrix(cohort, **reading)
    if activity:
        return by_name(result, result.activity(matrix, batch=batch))
    return result.project(matrix, batch=batch).reset_index()

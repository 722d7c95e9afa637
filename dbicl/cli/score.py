"""``dbicl score``."""

import click

from dbicl.model.errors import InputError


@click.command("score", short_help="Score a result against the truth, or against another result.")
@click.argument("found_path", metavar="RESULT")
@click.argument("truth_path", metavar="TRUTH")
def command(found_path: str, truth_path: str) -> None:
    """Print how well RESULT agrees with TRUTH. Every score runs from 0 to 1, and 1 is perfect."""
    from dbicl.analysis.scores import summary
    from dbicl.io.result_store import open_result

    found, truth = open_result(found_path), open_result(truth_path)
    for dim in "feature", "sample":
        if not found.axes.get_index(dim).astype(str).equals(truth.axes.get_index(dim).astype(str)):
            raise InputError(f"The two results have different {dim}s. Score results of the same matrix.")
    for name, value in summary(found, truth).items():
        click.echo(f"{name}\t{value:.4f}")

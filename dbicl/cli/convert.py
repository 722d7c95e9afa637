"""``dbicl convert``."""

import os
import re
from typing import Any

import click

from dbicl.cli.input_options import input_options
from dbicl.model.errors import InputError


@click.command("convert", short_help="Stream one or more matrices into a chunked Zarr store.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MATRIX.zarr", help="The store to write.")
@click.option("--overwrite", is_flag=True, help="Replace the output if it is a matrix that dbicl wrote.")
@click.option("--progress/--no-progress", default=None, help="Show a bar.  [default: in a terminal]")
@input_options
def command(
    inputs: tuple[str, ...], output: str, overwrite: bool, progress: bool | None, reading: dict[str, Any]
) -> None:
    """Stream matrices of any size into a chunked Zarr store.

    Several inputs are assays of one study: their samples are aligned by label, and each becomes a modality
    named after its file. Write NAME=PATH to name them yourself.
    """
    from dbicl.api.convert import convert
    from dbicl.io.location import Location

    n_features, n_samples = convert(
        named_assays(inputs), output, overwrite=overwrite, progress=progress, **reading
    )
    click.echo(f"Wrote {n_features:,} features × {n_samples:,} samples to {Location.of(output)}")


def named_assays(inputs: tuple[str, ...]) -> Any:
    named = [None if os.path.exists(each) else re.fullmatch(r"([\w .+-]+)=(.+)", each) for each in inputs]
    if not any(named):
        return inputs if len(inputs) > 1 else inputs[0]
    assays = {match[1]: match[2] for match in named if match}
    if len(assays) < len(inputs):
        raise InputError("Give every input a name of its own, as in rna=PATH protein=PATH, or name none.")
    return assays

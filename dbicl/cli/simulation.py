"""The commands that plant biclusters and score a search for them: ``simulate``, ``score`` and ``demo``."""

import os
import re
import time
from dataclasses import replace
from importlib import import_module
from typing import Any

import click

import dbicl
from dbicl.cli.flag_values import count_or_share, typed
from dbicl.model.display import counted
from dbicl.model.errors import InputError


def _numbers(marks: str, example: str, *, single: bool = True, words: tuple[str, ...] = ()) -> Any:
    """Reads one number, or two with a mark between them."""

    def read(text: str) -> Any:
        digits = re.sub(r"[,_](?=\d{3}(?!\d))", "", text.strip())
        if match := re.fullmatch(rf"(\d+)(?:\s*[{marks}]\s*(\d+)){'?' * single}", digits):
            return (int(match[1]), int(match[2])) if match[2] else int(match[1])
        if text not in words:
            raise ValueError(f"write it as {example}, not {text!r}.")
        return text

    return read


_SHAPE = _numbers("xX×", "ROWSxCOLS, such as 2000x100", single=False)
_RANGE = _numbers("-", "a number or a range, such as 20 or 10-30")
_PROGRAMME = _numbers("xX×", "30 for a graded one, or 20x5 for one that is on in 5 samples")
_OVERLAP = _numbers("xX×", "3, 6x3 or random", words=("random",))


@click.command(short_help="Write a matrix with planted biclusters, and the truth.")
@click.option("-o", "--output", required=True, metavar="MATRIX", help="A .zarr, .tsv, .csv or .parquet.")
@click.option("--truth", metavar="RESULT.zarr", help="Where to store the truth.  [default: NAME.truth.zarr]")
@click.option("--overwrite", is_flag=True, help="Replace both outputs.")
@click.option("--shape", type=_SHAPE, metavar="ROWSxCOLS", help="[default: 2000x100]")
@click.option("--setting", metavar="NAME", help="From the papers: bicspam-1000x75, unibic-overlap-6, ...")
@click.option("--biclusters", "n_biclusters", type=int, help="How many to plant.  [default: 4]")
@click.option("--rows", type=_RANGE, metavar="N|LOW-HIGH", help="The rows of each.")
@click.option("--cols", type=_RANGE, metavar="N|LOW-HIGH", help="The columns of each.")
@click.option("--block", "blocks", type=_SHAPE, multiple=True, metavar="ROWSxCOLS", help="One to plant.")
@click.option("--pattern", help="trend, column-constant, row-constant, shift-scale, shift or scale.")
@click.option("--overlap", type=_OVERLAP, metavar="N|ROWSxCOLS|random", help="With the bicluster before.")
@click.option("--reversed-rows", type=count_or_share, metavar="N|SHARE", help="Rows that fall, not rise.")
@click.option("--lift", type=float, help="Raise the first trend by this, the second by twice this, ...")
@click.option("--programmes", "n_programmes", type=int, help="How many to plant, graded and on/off by turns.")
@click.option(
    "--programme",
    "programmes",
    type=_PROGRAMME,
    multiple=True,
    metavar="GENES[xON]",
    help="Plant this one: graded, or on in ON samples. Repeatable.",
)
@click.option("--strength", type=float, help="How far a programme moves a gene, in SDs.  [default: 1.5]")
@click.option("--background", metavar="NAME", help="gaussian, uniform, counts, realistic or cells.")
@click.option("--axes", "n_axes", type=int, help="Broad axes.  [default: 5 in realistic and cells, else 0]")
@click.option("--depth-sd", type=float, help="For counts: the SD of log depth.  [default: 0.5]")
@click.option("--dispersion", type=float, help="For counts: the SD of background log fold changes.")
@click.option("--noise", type=float, help="The SD of Gaussian noise on every cell.")
@click.option("--uniform-noise", type=float, help="The half-width of uniform noise on every cell.")
@click.option("--replaced", type=float, help="The share of cells drawn afresh.")
@click.option("--missing", type=float, help="The share of cells that are missing.")
@click.option("--shuffle/--no-shuffle", default=True, help="Scatter the biclusters.  [default: shuffle]")
@click.option("--dtype", type=click.Choice(["float32", "float64"]), help="[default: float64]")
@click.option("--seed", default=0, show_default=True)
def simulate(output: str, truth: str | None, overwrite: bool, n_programmes: int | None, **flags: Any) -> None:
    """Plant biclusters in a random matrix. A Zarr store is written piece by piece, so it may be any size."""
    from dbicl.io.location import Location
    from dbicl.io.result_store import check_result_path
    from dbicl.io.tables_out import TABLE_FORMATS, format_of, write_table

    options = typed(flags)
    if n_programmes is not None:
        if "programmes" in options:
            raise InputError("--programme gives each programme's size: leave out --programmes.")
        options["programmes"] = n_programmes
    kind = format_of(output)
    if kind not in (*TABLE_FORMATS, "zarr"):
        raise InputError(f"{Location.of(output)}: the name must end in .zarr, .tsv, .csv or .parquet.")
    truth = truth or f"{os.path.splitext(output.rstrip('/'))[0]}.truth.zarr"
    if Location.of(truth).url == Location.of(output).url:
        raise InputError("--truth and --output name the same path. Give each its own.")
    check_result_path(truth, overwrite=overwrite)
    matrix, planted = dbicl.simulate(**options)
    if kind == "zarr":
        dbicl.convert(matrix, output, overwrite=overwrite)
    elif matrix.chunks is None:
        write_table(matrix.to_pandas(), output, overwrite=overwrite)
    else:
        raise InputError(f"{matrix.size:,} cells are too many for a table. Write a .zarr store.")
    planted = replace(planted, attrs={**planted.attrs, "source": Location.of(output).source})
    planted.save(truth, overwrite=overwrite)
    click.echo(
        f"Wrote {matrix.shape[0]:,} × {matrix.shape[1]:,} to {Location.of(output)}, "
        f"and its {counted(len(planted), 'bicluster')} to {Location.of(truth)}"
    )


@click.command(short_help="Score a result against the truth, or against another result.")
@click.argument("found_path", metavar="RESULT")
@click.argument("truth_path", metavar="TRUTH")
def score(found_path: str, truth_path: str) -> None:
    """Print how well RESULT agrees with TRUTH. Every score runs from 0 to 1, and 1 is perfect."""
    found, truth = dbicl.open_result(found_path), dbicl.open_result(truth_path)
    for dim in "feature", "sample":
        if not found.axes.get_index(dim).astype(str).equals(truth.axes.get_index(dim).astype(str)):
            raise InputError(f"The two results have different {dim}s. Score results of the same matrix.")
    for name, value in dbicl.scores.summary(found, truth).items():
        click.echo(f"{name}\t{value:.4f}")


@click.command(short_help="Plant biclusters in noise, find them, and score the search.")
@click.option("-o", "--output", metavar="REPORT.html", help="Also write a report with figures.")
@click.option("--overwrite", is_flag=True, help="Replace the report.")
@click.option("--seed", default=0, show_default=True, help="Of the simulation.")
def demo(output: str | None, overwrite: bool, seed: int) -> None:
    """Plant biclusters in noise, find them with the default options, and score the search."""
    if output is not None:
        import_module("dbicl.plot")  # Says before the search, not after it, if the extra is missing.
        from dbicl.api.report import check_report_path

        check_report_path(output, overwrite)
    blocks = [(200, 9), (100, 15), (40, 25), (15, 40)]
    matrix, truth = dbicl.simulate((2000, 100), blocks=blocks, reversed_rows=0.2, seed=seed)
    sizes = ", ".join(f"{rows} × {cols}" for rows, cols in blocks)
    click.echo(f"Planted {sizes} in Gaussian noise, with a fifth of their rows reversed.\n")
    start = time.perf_counter()
    result = dbicl.find(matrix)
    seconds = time.perf_counter() - start
    click.echo(repr(result))
    click.echo(f"\nAgreement with the truth (CE; 1 is perfect): {dbicl.scores.ce(result, truth):.3f}")
    click.echo(f"The search took {seconds:.1f} s, including the time to load or compile its kernels.")
    if output is not None:
        dbicl.report(result, output, matrix=matrix, title="dbicl demo", overwrite=overwrite)
        click.echo(f"Wrote {output}")
    click.echo("\nOn your own data:\n  dbicl run matrix.tsv -o result.zarr")
    click.echo("  dbicl report result.zarr -o report.html")

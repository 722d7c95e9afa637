"""``dbicl demo``."""

import time
from dataclasses import replace

import click


@click.command("demo", short_help="Plant biclusters in noise, find them, and score the search.")
@click.option("-o", "--output", metavar="REPORT.html", help="Also write a report with figures.")
@click.option("--overwrite", is_flag=True, help="Replace the report.")
@click.option("--seed", default=0, show_default=True, help="Of the simulation.")
def command(output: str | None, overwrite: bool, seed: int) -> None:
    """Plant biclusters in noise, find them with the default options, and score the search."""
    import dbicl

    if output is not None:
        import dbicl.plot  # Says before the search, not after it, if the extra is missing.
        from dbicl.api.report import check_report_path

        check_report_path(output, overwrite)
    blocks = [(200, 9), (100, 15), (40, 25), (15, 40)]
    matrix, truth = dbicl.simulate((2000, 100), blocks=blocks, reversed_rows=0.2, seed=seed)
    sizes = ", ".join(f"{rows} × {cols}" for rows, cols in blocks)
    click.echo(f"Planted {sizes} in Gaussian noise, with a fifth of their rows reversed.\n")
    start = time.perf_counter()
    result = dbicl.find(matrix)
    seconds = time.perf_counter() - start
    click.echo(repr(replace(result, attrs={"method": "find"})))  # The search has printed its notes.
    click.echo(f"\nAgreement with the truth (CE; 1 is perfect): {dbicl.scores.ce(result, truth):.3f}")
    click.echo(f"The search took {seconds:.1f} s, including the time to load or compile its kernels.")
    if output is not None:
        dbicl.report(result, output, matrix=matrix, title="dbicl demo", overwrite=overwrite)
        click.echo(f"Wrote {output}")
    click.echo("\nOn your own data:\n  dbicl run matrix.tsv -o result.zarr")
    click.echo("  dbicl report result.zarr -o report.html")

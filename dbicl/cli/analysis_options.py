"""What the commands that interpret a result share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_READING: dict[str, dict[str, Any]] = {
    "--ontology": {"metavar": "OBO", "help": "The ontology that a GAF file needs."},
    "--aspect": {"type": click.Choice(["process", "function", "component"]), "help": "One branch of GO."},
    "--exclude-evidence": {"multiple": True, "metavar": "CODE", "help": "Such as IEA. Repeatable."},
    "--encoding": {"metavar": "NAME", "help": "Of the gene set files.  [default: utf-8]"},
}
_TESTING: dict[str, dict[str, Any]] = {
    "--alpha": {
        "type": float,
        "help": "Keep what passes this after correction; 1 keeps all.  [default: 0.05]",
    },
    "--correction": {
        "type": click.Choice(["bh", "bonferroni"]),
        "help": "Within a bicluster.  [default: bh]",
    },
    "--min-size": {"type": int, "help": "The fewest genes of a set, in the matrix.  [default: 5]"},
    "--max-size": {"type": int, "help": "The most genes of a set, in the matrix."},
    "--direction": {
        "type": click.Choice(["both", "rising", "falling"]),
        "help": "Which rows.  [default: both]",
    },
    "--key": {"metavar": "NAME", "help": "The annotation with the genes' ids.  [default: symbol or label]"},
    "--background": {
        "type": click.Choice(["matrix", "annotated"]),
        "help": "All the matrix's genes, or those in any set.  [default: matrix]",
    },
    "--modality": {"metavar": "NAME", "help": "Test one modality only."},
}


def enrichment_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, read ``gene_sets``, and hand the command ``enrichment``: keywords for ``enrich``."""

    @wraps(command)
    def with_sets(gene_sets: tuple[str, ...], files: tuple[str, ...] = (), **kwargs: Any) -> Any:
        from dbicl.io.gene_sets import read_gene_sets

        reading, enrichment = (
            given({name: kwargs.pop(name) for name in (flag[2:].replace("-", "_") for flag in flags)})
            for flags in (_READING, _TESTING)
        )
        gene_sets += files
        if not gene_sets:
            return command(gene_sets=None, enrichment=reading | enrichment, **kwargs)
        return command(gene_sets=read_gene_sets(gene_sets, **reading), enrichment=enrichment, **kwargs)

    for flag, settings in reversed((_READING | _TESTING).items()):
        click.option(flag, **settings)(with_sets)
    return with_sets


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a command that returns a table: print it, or write it where ``-o`` says."""

    @click.option(
        "-o", "--output", metavar="TABLE", help="A .tsv, .csv or .parquet.  [default: standard output]"
    )
    @click.option("--overwrite", is_flag=True, help="Replace the output.")
    @wraps(command)
    def with_output(output: str | None, overwrite: bool, **kwargs: Any) -> None:
        from dbicl.io.location import Location
        from dbicl.io.tables_out import dump_table, write_table
        from dbicl.model.display import counted

        table = command(**kwargs)
        if output is None or output == "-":
            with click.open_file("-", "wb") as stream:
                dump_table(table, stream, "tsv")
        else:
            write_table(table, output, overwrite=overwrite)
            n_biclusters = table["bicluster"].nunique() if "bicluster" in table else table.shape[1]
            count = counted(n_biclusters, "bicluster")
            click.echo(f"Wrote {counted(len(table), 'line')} for {count} to {Location.of(output)}")

    return with_output

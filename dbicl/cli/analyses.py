"""The commands that interpret a result: ``enrich``, ``associate``, ``project`` and ``report``."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import dbicl
from dbicl.cli.convert import named_assays
from dbicl.cli.flag_values import flag, typed
from dbicl.cli.input_options import input_options
from dbicl.model.display import counted

_READING_SETS = [
    flag("--ontology", str, "The ontology that a GAF file needs.", metavar="OBO"),
    flag("--aspect", "process function component", "One branch of GO."),
    flag("--exclude-evidence", str, "Such as IEA. Repeatable.", metavar="CODE", multiple=True),
    flag("--encoding", str, "Of the gene set files.  [default: utf-8]", metavar="NAME"),
]
_ENRICHMENT = [
    flag("--gene-sets", str, "GMT or GAF, for enrichment. Repeatable.", metavar="FILE", multiple=True),
    *_READING_SETS,
    flag("--alpha", float, "Keep what passes this after correction; 1 keeps all.  [default: 0.05]"),
    flag("--correction", "bh bonferroni", "Within a bicluster.  [default: bh]"),
    flag("--min-size", int, "The fewest genes of a set, in the matrix.  [default: 5]"),
    flag("--max-size", int, "The most genes of a set, in the matrix."),
    flag("--direction", "both rising falling", "Which rows.  [default: both]"),
    flag("--key", str, "The annotation with the genes' ids.  [default: symbol or label]", metavar="NAME"),
    flag("--background", "matrix annotated", "All the genes, or those in any set.  [default: matrix]"),
    flag("--modality", str, "Test one modality only.", metavar="NAME"),
]


def _with_sets(files: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    """The flags that were typed, with the gene sets read."""
    options = typed(options)
    if files:
        reading = {each.name: options.pop(each.name) for each in _READING_SETS if each.name in options}
        options["gene_sets"] = dbicl.read_gene_sets(files, **reading)
    return options


def _table_output(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a command that returns a table: print it, or write it where ``-o`` says."""

    @click.option("-o", "--output", metavar="TABLE", help="A .tsv, .csv or .parquet. Else it is printed.")
    @click.option("--overwrite", is_flag=True, help="Replace the output.")
    @wraps(command)
    def with_output(output: str | None, overwrite: bool, **kwargs: Any) -> None:
        from dbicl.io.location import Location
        from dbicl.io.tables_out import dump_table, write_table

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


@click.command(short_help="Test each bicluster for gene sets, from GMT or from GAF with OBO.")
@click.argument("result")
@click.argument("files", metavar="GENE_SETS...", nargs=-1)
@_table_output
def enrich(result: str, files: tuple[str, ...], gene_sets: tuple[str, ...], **options: Any) -> Any:
    """Test each bicluster of RESULT for the sets in GMT files, or in GAF files with --ontology.

    The test is hypergeometric, with the matrix's genes as the background. It needs no network.
    """
    if not gene_sets + files:
        raise click.UsageError("Name a file of gene sets after the result.")
    return dbicl.enrich(result, **_with_sets(gene_sets + files, options))


@click.command(short_help="Test each bicluster against sample annotations.")
@click.argument("result")
@click.option("--samples", metavar="FILE", help="A sample sheet to join by label.")
@click.option("--annotation", multiple=True, metavar="NAME", help="Test only this one. Repeatable.")
@click.option("--categorical", multiple=True, metavar="NAME", help="Its numbers are only codes. Repeatable.")
@click.option("--covariate", multiple=True, metavar="NAME", help="Adjust every test for it. Repeatable.")
@click.option("--survival", nargs=2, metavar="TIME EVENT", help="Test these by Cox's model.")
@click.option("--matrix", metavar="INPUT", help="Test in this cohort, which --samples then describes.")
@_table_output
def associate(annotation: tuple[str, ...], covariate: tuple[str, ...], **options: Any) -> Any:
    """Test whether the activity of each bicluster of RESULT goes with an annotation, or with survival."""
    return dbicl.associate(annotations=annotation or None, covariates=covariate, **options)


@click.command(short_help="Test whether each bicluster holds in another cohort.")
@click.argument("path", metavar="RESULT")
@click.argument("cohort", metavar="MATRIX...", nargs=-1, required=True)
@click.option("--batch", metavar="NAME", help="A sample annotation of MATRIX whose effect is removed.")
@click.option("--new-samples", is_flag=True, help="They are other samples, though their labels are the same.")
@click.option("--activity", is_flag=True, help="Give each sample's activity in place of the tests.")
@_table_output
@input_options
def project(
    path: str, cohort: tuple[str, ...], batch: str | None, new_samples: bool, activity: bool, reading: Any
) -> Any:
    """Test whether the genes of each bicluster of RESULT move together in MATRIX, by label or symbol."""
    from dbicl.io.memberships import by_name

    result, matrix = dbicl.open_result(path), dbicl.open_matrix(named_assays(cohort), **reading)
    if activity:
        return by_name(result, result.activity(matrix, batch=batch))
    return result.project(matrix, batch=batch, order="new" if new_samples else "auto").reset_index()


@click.command(short_help="Write a result as one offline HTML page, with figures.")
@click.argument("result")
@click.option("-o", "--output", required=True, metavar="REPORT.html", help="The page to write.")
@click.option("--overwrite", is_flag=True, help="Replace the output.")
@click.option("--matrix", multiple=True, metavar="INPUT", help="The input, if it has moved. One per assay.")
@click.option("--samples", metavar="FILE", help="A sample sheet, to draw and to test.")
@click.option("--survival", nargs=2, metavar="TIME EVENT", help="Test and draw these as survival.")
@click.option("--title", help="The page's heading.")
@click.option("--max-figures", type=int, help="How many biclusters get a heatmap.  [default: 1000]")
def report(output: str, matrix: tuple[str, ...], gene_sets: tuple[str, ...], **options: Any) -> None:
    """Write RESULT as one page on which to search its biclusters, see their figures, and copy their genes."""
    from dbicl.io.location import Location

    assays = named_assays(matrix) if matrix else None
    dbicl.report(output=output, matrix=assays, **_with_sets(gene_sets, options))
    click.echo(f"Wrote {Location.of(output)}")


enrich.params += _ENRICHMENT
report.params += _ENRICHMENT

"""The command that runs suites and prints their tables."""

import inspect
import pkgutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import redirect_stderr
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import Any

import click

from benchmarks import page, suites
from benchmarks.figures import Check, text
from benchmarks.harness import Absent, Bench, Part, Row

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]
PEERS = ("unibic", "recbic", "arbic", "spmf", "wgcna", "unpast")
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def chosen_parts(names: tuple[str, ...]) -> dict[str, Part]:
    chosen = {}
    for name in names or SUITES:
        suite, _, only = name.partition(".")
        if suite not in SUITES:
            raise click.UsageError(f"There is no suite {suite!r}. Choose from {', '.join(SUITES)}.")
        members = vars(import_module(f"benchmarks.suites.{suite}"))
        parts = {key: member for key, member in members.items() if isinstance(member, Part)}
        if only and only not in parts:
            raise click.UsageError(f"{suite} has no part {only!r}. Choose from {', '.join(parts)}.")
        chosen |= {f"{suite}.{key}": each for key, each in parts.items() if only in ("", key)}
    return chosen


def measure(name: str, part: Part, settings: dict[str, Any], verbose: bool) -> list[Row]:
    rows = []
    # Each call says how it prepared its data, which would bury the tables.
    notices = redirect_stderr(sys.stderr if verbose else StringIO())
    with tempfile.TemporaryDirectory(prefix="dbicl-benchmark-") as scratch, notices:
        for row in part.rows(Bench(Path(scratch), **settings)):
            rows.append(row)
            if verbose:
                click.echo(f"{name}: {'; '.join(f'{key} {text(row[key])}' for key in row)}", err=True)
    return rows


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("names", nargs=-1, metavar="[SUITE[.PART]]...")
@click.option("--quick", is_flag=True, help="Small inputs, to check that the suites work.")
@click.option("--timed/--untimed", default=None, help="Only parts that need a quiet machine, or the others.")
@click.option("--unibic", type=FILE, envvar="DBICL_UNIBIC", help="The UniBic executable.")
@click.option("--recbic", type=FILE, envvar="DBICL_RECBIC", help="The RecBic executable.")
@click.option("--arbic", type=FILE, envvar="DBICL_ARBIC", help="The ARBic executable.")
@click.option("--spmf", type=FILE, envvar="DBICL_SPMF", help="SPMF's jar.")
@click.option("--wgcna", type=FILE, envvar="DBICL_WGCNA", help="An Rscript that has WGCNA.")
@click.option("--unpast", type=FILE, envvar="DBICL_UNPAST", help="The UnPaSt command.")
@click.option("--data", "data_folder", type=FOLDER, envvar="DBICL_DATA", help="The public data sets.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The first seed of simulated inputs.")
@click.option("--patience", type=click.FloatRange(0.01), default=1.0, help="Multiply the peers' time caps.")
@click.option("--write", is_flag=True, help="Put each table into docs/benchmarks.md, without targets.")
@click.option("--list", "only_list", is_flag=True, help="Name the parts and run nothing.")
@click.option("-v", "--verbose", is_flag=True, help="Show each line as it is measured.")
def main(
    names: tuple[str, ...], timed: bool | None, write: bool, only_list: bool, verbose: bool, **settings: Any
) -> None:
    """Measure dbicl and print Markdown tables. The exit status is 1 if a part breaks."""
    if write and settings["quick"]:
        raise click.UsageError("Quick figures are not for the docs. Drop --quick or --write.")
    parts = {name: part for name, part in chosen_parts(names).items() if timed in (None, part.timed)}
    if only_list:
        for name, part in parts.items():
            click.echo(f"{name:32}{'timed' if part.timed else 'untimed'}")
        return
    paths = {peer: settings.pop(peer) for peer in PEERS}
    settings["peers"] = {peer: path for peer, path in paths.items() if path}
    if absent := [peer for peer, path in paths.items() if not path]:
        click.echo(f"Absent, so not measured: {', '.join(absent)}.\n")

    verdicts: Counter[bool | None] = Counter()
    broken = []
    for name, part in parts.items():
        start = time.perf_counter()
        try:
            rows = measure(name, part, settings, verbose)
        except Absent as reason:
            click.echo(f"## {name}\n\nSkipped: {reason}.\n")
            continue
        except Exception:
            traceback.print_exc()
            broken.append(name)
            continue
        verdicts.update(cell.met for row in rows for cell in row.values() if isinstance(cell, Check))
        caption = inspect.getdoc(part.rows) or ""
        click.echo(f"## {name} ({time.perf_counter() - start:.0f} s)\n\n{caption}\n\n{page.table(rows)}\n")
        if write and not page.write_section(PAGE, name, page.section(name, caption, rows)):
            click.echo(f"Not written: the page has no place for {name}.\n")
    if not settings["quick"]:
        click.echo(f"Targets: {verdicts[True]} met, {verdicts[False]} missed, {verdicts[None]} undecided.")
    if broken:
        sys.exit(f"Broken: {', '.join(broken)}.")


if __name__ == "__main__":
    main()

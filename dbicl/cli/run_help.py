"""The help of ``dbicl run``: the common flags first, and each paper's under its method."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import click

from dbicl.cli.cluster_options import cluster_options
from dbicl.cli.input_options import input_options
from dbicl.cli.search_options import OWN_OPTIONS, PAPERS_DEFAULTS
from dbicl.model.options import MOST_MODULES, SearchOptions


class GroupedCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Help is shown before any other flag is read.
        ctx.meta["words"] = {word.removeprefix("--method=").lower() for word in args}
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        def section(title: str, flags: Iterable[click.Parameter], defaults: Mapping[str, Any]) -> None:
            with formatter.section(title):
                formatter.write_dl([_record(flag, ctx, defaults) for flag in flags], col_max=26)

        reading = [flag for flag in _flags_of(input_options) if "--samples" not in flag.opts]
        groups = {"Reading the input": reading, "Where it runs": _flags_of(cluster_options)}
        papers = [OWN_OPTIONS[method] for method in PAPERS_DEFAULTS]
        apart = {flag.name for flag in chain[click.Parameter](*groups.values(), *papers)}
        apart -= {flag.name for flag in OWN_OPTIONS["find"]}
        common = [
            flag for flag in self.get_params(ctx) if isinstance(flag, click.Option) and flag.name not in apart
        ]
        most = f"{MOST_MODULES} for find, else {SearchOptions.max_biclusters}"
        section("Options", common, vars(SearchOptions()) | {"max_biclusters": most})
        for title, flags in groups.items():
            section(title, flags, {})
        for method, defaults in PAPERS_DEFAULTS.items():
            if method in ctx.meta.get("words", ()):
                section(f"With --method {method}", OWN_OPTIONS[method], defaults())
                continue
            with formatter.section(f"With --method {method} (add that to --help for their meanings)"):
                # Wrapping would break a flag at its hyphen.
                names = [flag.opts[-1] for flag in OWN_OPTIONS[method]]
                for at in range(0, len(names), 4):
                    formatter.write(
                        "  " + "".join(f"{name:19}" for name in names[at : at + 4]).rstrip() + "\n"
                    )


def _flags_of(add_flags: Callable[[Any], Any]) -> list[click.Parameter]:
    return click.command()(add_flags(lambda: None)).params


def _record(flag: click.Parameter, ctx: click.Context, defaults: Mapping[str, Any]) -> tuple[str, str]:
    names, meaning = flag.get_help_record(ctx) or ("", "")
    default = defaults.get(str(flag.name))
    if default in (None, ()) or default is False:
        return names, meaning
    shown = f"{default:g}" if isinstance(default, float) else default
    return names, f"{meaning}  [default: {', '.join(shown) if isinstance(shown, tuple) else shown}]"

"""The ``dbicl`` command. Its modules import heavy libraries only once a command runs."""

import atexit
import gc
from functools import partial
from typing import Any

import click

from dbicl import __version__
from dbicl.cli import analyses, convert, results, run, simulation
from dbicl.model.display import printable
from dbicl.model.errors import InputError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # Without its context, click prints the cause alone and not the usage above it.
            raise click.UsageError(error.format_message()) from None
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(printable(str(error).split("\n"))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dbicl")
def main() -> None:
    """Order-preserving biclustering for expression and multi-omics matrices."""
    # Importing the libraries makes many objects and no garbage. Collecting meanwhile, and again at exit,
    # would take a quarter of a small run.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)


def _keeping_inputs(callback: Any, /, **options: Any) -> Any:
    """Any other argument that names a file is an input, and so is whatever a result among them came from."""
    if options.get("output") not in (None, "-", ""):
        from dbicl.io.inputs import check_arguments

        check_arguments(options["output"], [value for name, value in options.items() if name != "output"])
    return callback(**options)


# In the order in which a study needs them.
for command in (
    *(run.command, results.show, analyses.enrich, analyses.associate, analyses.project, analyses.report),
    *(results.export, convert.command, simulation.demo, simulation.simulate, simulation.score),
):
    command.callback = partial(_keeping_inputs, command.callback)
    main.add_command(command)

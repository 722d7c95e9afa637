"""The ``dbicl`` command. Its modules import heavy libraries only once a command runs."""

import atexit
import gc
from copy import copy
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from dbicl import __version__
from dbicl.model.errors import InputError


def _keeping_inputs(callback: Any, /, **options: Any) -> Any:
    """Any other argument that names a file is an input, and so is whatever a result among them came from."""
    if options.get("output") not in (None, "-", ""):
        from dbicl.io.inputs import check_arguments

        check_arguments(options["output"], [value for name, value in options.items() if name != "output"])
    return callback(**options)


class _Commands(click.Group):
    """Each module here, other than the shared options, holds one ``command``."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in iter_modules(__path__) if "_" not in module.name]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        guarded = copy(command)
        guarded.callback = partial(_keeping_inputs, command.callback)
        return guarded

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # Without its context, click prints the cause alone and not the usage above it.
            raise click.UsageError(error.format_message()) from None
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dbicl")
def main() -> None:
    """Order-preserving biclustering for expression and multi-omics matrices."""
    # Importing the libraries makes many objects and no garbage. Collecting meanwhile, and again at exit,
    # would take a quarter of a small run.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)

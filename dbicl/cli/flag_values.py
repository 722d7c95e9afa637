"""What the commands' flags share."""

from typing import Any

import click


def flag(names: str, kind: Any, meaning: str, **settings: Any) -> click.Option:
    """A ``kind`` that is text lists the choices."""
    kind = click.Choice(kind.split()) if isinstance(kind, str) else kind
    return click.Option(names.split(), type=kind, help=meaning, **settings)


def typed(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that were typed, so that the call's own defaults hold for the rest."""
    source = click.get_current_context().get_parameter_source
    return {
        name: value for name, value in flags.items() if source(name) != click.core.ParameterSource.DEFAULT
    }


def count_or_share(text: str) -> int | float:
    try:
        return int(text) if text.strip().isdigit() else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither a count, such as 20, nor a share, such as 0.05.") from None

"""The flags of --method bicspam."""

import click

OPTIONS: list[click.Option] = []

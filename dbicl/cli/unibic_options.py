"""The flags of --method unibic."""

import click

OPTIONS: list[click.Option] = []

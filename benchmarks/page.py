"""Tables as Markdown, and their places in the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.figures import Check, text
from benchmarks.harness import Row


def table(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[text(row.get(column, "")) for column in columns] for row in rows]
    lines = [columns, ["---"] * len(columns), *cells]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def without_targets(row: Row) -> Row:
    return {column: cell.value if isinstance(cell, Check) else cell for column, cell in row.items()}


def section(name: str, caption: str, rows: Sequence[Row]) -> str:
    """A part as the docs show it: one paragraph that ends with its name, and its figures without targets."""
    return f"{' '.join(caption.split())} (`{name}`)\n\n{table([without_targets(row) for row in rows])}"


def write_section(page: Path, name: str, body: str) -> bool:
    """Replace what stands between a part's markers, and tell whether it has any."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    section = f"{opening}\n{body}\n{closing}"
    marked = re.compile(f"{re.escape(opening)}.*?{re.escape(closing)}", re.DOTALL)
    after, found = marked.subn(lambda _: section, page.read_text(encoding="utf-8"))
    page.write_text(after, encoding="utf-8")
    return bool(found)

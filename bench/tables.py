"""Markdown tables, as the benchmark pages hold them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

PAGES = Path(__file__).parent.parent / "docs" / "benchmarks"


def line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join([line(header), line(["---"] * len(header)), *map(line, rows)])


def update_page(family: str, header: Sequence[str], row: Sequence[str], order: list[str]) -> None:
    """Put a row into the page's table with that header, keeping the rows named in `order`."""
    page = PAGES / f"{family}.md"
    heading = table(header, [])
    before, _, rest = (page.read_text() if page.exists() else "").partition(heading + "\n")
    old, gap, after = rest.partition("\n\n")
    rows = {text.split(" | ")[0][2:]: text for text in old.splitlines()} | {row[0]: line(row)}
    body = "\n".join(rows[name] for name in order if name in rows)
    page.write_text(f"{before}{heading}\n{body}{gap or chr(10)}{after}")

"""Prints Markdown tables."""

from collections.abc import Iterable, Mapping

Row = tuple[str, Mapping[str, str]]
"""A name, and cells by their headings. A row may leave some out."""


def percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:.{digits}f}"


def table(title: str, rows: Iterable[Row]) -> None:
    if not (rows := list(rows)):
        return
    headings = list(dict.fromkeys(heading for _, cells in rows for heading in cells))
    print(f"\n## {title}\n\n| | {' | '.join(headings)} |\n|---|{'---:|' * len(headings)}")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells.get(heading, '') for heading in headings)} |", flush=True)

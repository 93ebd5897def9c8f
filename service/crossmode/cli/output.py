"""What commands print: tables for people, JSON for scripts."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Rows = Sequence[Mapping[str, Any]]
MOST_ROWS = 30
# The tables that sum a job up, with their titles and columns.
HEADLINES = {
    "overall": ("Held-out accuracy, averaged over the scores", "model r2 r2_low r2_high r p_value"),
    "class_summary": ("Held-out classification", "model target balanced_accuracy auc"),
    "components": (
        "Components",
        "component explained correlation p_value cv_correlation cv_p_value",
    ),
}


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        typer.echo(f"Note: {_printable(notice)}", err=True)


def print_table(rows: Rows, columns: Iterable[str], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    filled = [name for name in columns if any(row.get(name) is not None for row in rows)]
    table = Table(
        *(Column(name, justify=_side(rows, name), overflow="fold") for name in filled),
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        table.add_row(*(Text(_cell(row[name])) for name in filled))
    if title:
        typer.secho(f"\n{title}", bold=True)
    console = Console()
    Console(width=console.width if console.is_terminal else 200).print(table)


def print_findings(tables: Iterable[str], read: Callable[[str], Rows]) -> None:
    for name in (name for name in HEADLINES if name in tables):
        title, columns = HEADLINES[name]
        print_table(read(name)[:MOST_ROWS], columns.split(), title)


def _side(rows: Rows, name: str) -> Any:
    return "left" if any(isinstance(row[name], str) for row in rows) else "right"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 5e-4 else f"{value:.1e}"
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    """A name from a file must not be able to send commands to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)

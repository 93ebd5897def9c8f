"""What commands print: tables for people, JSON for scripts."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Only check the spec, and say who would be included.")
]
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


def print_dry_run(plan: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(plan)
    else:
        print_notices(plan["notices"])
        typer.echo(f"The spec is valid, and would use {plan['n_subjects']:,} subjects.")


def print_table(rows: Rows, columns: Iterable[str], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    filled = [name for name in columns if any(row.get(name) is not None for row in rows)]
    table = Table(
        *(Column(Text(_cell(name)), justify=_side(rows, name), overflow="fold") for name in filled),
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        table.add_row(*(Text(_cell(row[name])) for name in filled))
    if title:
        typer.secho(f"\n{title}", bold=True)
    console = Console()
    Console(width=console.width if console.is_terminal else 200).print(table)


def print_findings(tables: Collection[str], read: Callable[[str], Rows]) -> None:
    if "summary" in tables:
        scores: dict[str, dict[str, Any]] = {}
        for row in read("summary"):
            score = scores.setdefault(row["target"], {"target": row["target"]})
            score[f"r2_{row['model']}"] = row["r2"]
        rows = list(scores.values())
        _print_start(rows, rows[0], "Held-out accuracy for each score")
    for name in (name for name in HEADLINES if name in tables):
        title, columns = HEADLINES[name]
        _print_start(read(name), columns.split(), title)


def _print_start(rows: Rows, columns: Iterable[str], title: str) -> None:
    cut = f" (the first {MOST_ROWS} of {len(rows):,})" if len(rows) > MOST_ROWS else ""
    print_table(rows[:MOST_ROWS], columns, title + cut)


def _side(rows: Rows, name: str) -> Any:
    return "left" if any(isinstance(row[name], str) for row in rows) else "right"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 5e-4 else f"{value:.1e}"
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    """A name from a file must not be able to send commands to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)

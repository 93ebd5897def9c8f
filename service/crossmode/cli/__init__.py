"""The `crossmode` command. Each command imports what it needs, so that --help stays quick."""

from typing import Annotated

import typer

from crossmode.cli import backups, demo, operate, remote, run
from crossmode.cli.exits import ExplainedGroup

app = typer.Typer(
    cls=ExplainedGroup,
    help="Relate brain imaging, or any wide table, to behaviour with RRR, CCA and PLS.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("crossmode"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


PANELS = {
    "On this machine": (demo.demo, run.run),
    "With a service": (
        remote.upload,
        remote.submit,
        remote.watch,
        remote.fetch,
        remote.predict,
        remote.cancel,
        remote.jobs,
    ),
    "Running a service": (operate.serve, operate.worker, backups.backup, backups.restore),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(operate.keys, name="keys", rich_help_panel="Running a service")

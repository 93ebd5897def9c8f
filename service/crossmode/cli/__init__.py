"""The `crossmode` command."""

import typer

from crossmode.cli import operate

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(operate.serve)
app.command()(operate.worker)
app.add_typer(operate.keys, name="keys")

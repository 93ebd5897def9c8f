"""`crossmode backup` and `crossmode restore`."""

from pathlib import Path
from typing import Annotated

import typer

from crossmode.cli.operate import Home, opened_store
from crossmode.errors import InvalidInputError

Folder = Annotated[Path, typer.Argument(metavar="DIR", file_okay=False)]


def backup(folder: Folder, home: Home = None) -> None:
    """Copy the database and the datasets into a new folder. The service may be running."""
    from crossmode.settings import read_settings
    from crossmode.store.backups import back_up

    # Opening would create an empty store, and a mistyped --home would seem to be backed up.
    if not (found := read_settings(home).home).is_dir():
        raise InvalidInputError(f"There is no store in {found}. Check --home or CROSSMODE_HOME.")
    with opened_store(home) as store:
        back_up(store, folder)
    typer.echo(f"The backup is in {folder}", err=True)


def restore(folder: Folder, home: Home = None) -> None:
    """Fill a new, empty store from a backup, on either database."""
    from crossmode.store import backups

    with opened_store(home) as store:
        backups.restore(folder, store)
    typer.echo("The backup is restored.", err=True)

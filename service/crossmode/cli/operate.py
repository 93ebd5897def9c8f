"""The operator's commands: serve, work, and manage keys."""

import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from crossmode.settings import Settings
    from crossmode.store.database import Store
    from crossmode.store.listener import Listener

START_SECONDS = 30
Home = Annotated[
    Path | None,
    typer.Option(
        help="The data folder. By default CROSSMODE_HOME, or ~/.crossmode.", file_okay=False
    ),
]
keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


def serve(
    host: Annotated[str, typer.Option(help="Any but a loopback address needs keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 8000,
    home: Home = None,
    workers: Annotated[int, typer.Option(min=0, help="Jobs to run at a time here.")] = 1,
) -> None:
    """Serve the API and the web pages, and run jobs."""
    settings = _start_process(home)
    from crossmode.api.server import Server, bind

    with bind(host, port) as bound, _running(settings, workers) as (store, listener):
        Server(store, listener, bound).run([bound])


def worker(
    home: Home = None,
    workers: Annotated[int, typer.Option(min=1, help="Jobs to run at a time.")] = 1,
) -> None:
    """Run jobs for a service that has the same database and data folder."""
    from crossmode.logs import log

    with _running(_start_process(home), workers) as (_, listener):
        log.info("The worker is ready.")
        listener.stopping.wait()


@keys.command("create")
def create_key(
    project: Annotated[str, typer.Option(help="The project whose data the key opens.")],
    read_only: Annotated[bool, typer.Option("--read-only", help="It can change nothing.")] = False,
    home: Home = None,
) -> None:
    """Print a new key. From the first one on, every data request needs a key."""
    from crossmode.store import keys as stored

    with opened_store(home) as store, store.writing() as connection:
        is_first = not stored.keys_exist(connection)
        key_id, secret = stored.create_key(connection, project, read_only)
    typer.echo(secret)
    typer.echo(f"This is {key_id}. Keep it now: it cannot be shown again.", err=True)
    if is_first:
        typer.echo(
            "Every data request now needs a key. Anything stored before belongs to the project "
            f"'{stored.DEFAULT_PROJECT}'.",
            err=True,
        )


@keys.command("list")
def list_keys(home: Home = None) -> None:
    """Show each key's id, date, access and project."""
    from crossmode.store import keys as stored

    with opened_store(home) as store, store.reading() as connection:
        for key in stored.list_keys(connection):
            access = "read-only" if key["read_only"] else "read-write"
            state = "revoked" if key["revoked_at"] else access
            typer.echo(f"{key['id']}  {key['created_at']:%Y-%m-%d}  {state:10}  {key['project']}")


@keys.command("revoke")
def revoke_key(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")], home: Home = None
) -> None:
    """Stop a key from working, at once."""
    from crossmode.store import keys as stored

    with opened_store(home) as store, store.writing() as connection:
        stored.revoke_key(connection, key)
    typer.echo("The key is revoked.", err=True)


@contextmanager
def opened_store(home: Path | None) -> Iterator[Store]:
    from crossmode.settings import read_settings
    from crossmode.store.migration import open_store

    with closing(open_store(read_settings(home))) as store:
        yield store


def _start_process(home: Path | None) -> Settings:
    """The fork server comes first, so that it loads its libraries while this process does."""
    from crossmode.execution.children import start_fork_server
    from crossmode.logs import configure_logs
    from crossmode.settings import read_settings

    settings = read_settings(home)
    configure_logs(settings.log_level)
    start_fork_server("crossmode.worker.preload")
    return settings


@contextmanager
def _running(settings: Settings, workers: int) -> Iterator[tuple[Store, Listener]]:
    from crossmode.store.listener import Listener
    from crossmode.worker.loops import working

    with closing(_open_when_up(settings)) as store, Listener(store.channel) as listener:
        # uvicorn takes these over while it serves, and passes them on when it has stopped.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: listener.stopping.set())
        with working(store, listener, workers) if workers else nullcontext():
            yield store, listener


def _open_when_up(settings: Settings) -> Store:
    """After a reboot, the database may be slower to start than the service."""
    from crossmode.errors import UnavailableError
    from crossmode.store.migration import open_store

    for _ in range(START_SECONDS):
        try:
            return open_store(settings)
        except UnavailableError:
            time.sleep(1)
    return open_store(settings)

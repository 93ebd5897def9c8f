"""Commands that talk to a running service. Ids go to standard output, and remarks to error."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossmode.cli.folder import DEFAULT_FOLDER, Figures, Out, Report, ResultFolder
from crossmode.cli.output import (
    AsJson,
    DryRun,
    print_dry_run,
    print_findings,
    print_json,
    print_notices,
    print_table,
)
from crossmode.cli.run import SpecFile
from crossmode.errors import InvalidInputError

if TYPE_CHECKING:
    from crossmode.client import Client, Job

RETRY_SECONDS = 10
Url = Annotated[
    str | None,
    typer.Option(help="By default CROSSMODE_URL, or port 8000 here. A key goes in CROSSMODE_KEY."),
]
JobId = Annotated[str, typer.Argument(metavar="JOB")]
InputFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


def upload(
    file: InputFile,
    options: Annotated[str, typer.Option(help="How to read it, as JSON.")] = "{}",
    companions: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="ROLE=PATH", help="A companion file, such as mask=mask.nii."
        ),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file, and print its dataset's id."""
    try:
        given = {**json.loads(options), **dict(pair.split("=", 1) for pair in companions or ())}
    except TypeError, ValueError:
        raise InvalidInputError(
            'Write --options as JSON, like {"id_column": "subject"}, and --with as ROLE=PATH.'
        ) from None
    dataset = _client(url).upload(file, **given)
    if as_json:
        print_json(dataset.fields)
    else:
        size = f"Read {dataset.n_rows:,} rows and {dataset.n_columns:,} columns."
        print_notices([size, *dataset.notices])
        typer.echo(dataset.id)


def submit(
    spec_file: SpecFile,
    wait: Annotated[bool, typer.Option("--wait", help="Watch the job until it ends.")] = False,
    dry_run: DryRun = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Submit a spec, uploading any files that it names, and print the job's id."""
    from crossmode.client.specs import read_spec

    client, spec = _client(url), read_spec(spec_file)
    if dry_run:
        print_dry_run(client.dry_run(spec, spec_file.parent), as_json)
        return
    job = client.submit(spec, spec_file.parent)
    if not as_json:
        typer.echo(job.id)
    if wait:
        follow(job, as_json)
    elif as_json:
        print_json(job.fields)


def watch(job: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Show a job's progress, then what it found. Exits with 1 if it fails or is cancelled."""
    follow(_client(url).job(job), as_json)


def fetch(
    job: JobId,
    out: Out = DEFAULT_FOLDER,
    report: Report = True,
    figures: Figures = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Wait for a job, and download its tables, spec, models and report."""
    import shutil
    import tempfile
    import zipfile

    finished = _client(url).job(job).wait()
    with ResultFolder(out) as folder, tempfile.TemporaryDirectory(dir=out) as scratch:
        with zipfile.ZipFile(finished.save_archive(Path(scratch, "job.zip"))) as archive:
            for name in archive.namelist():
                with archive.open(name) as member, folder.path(name).open("wb") as file:
                    shutil.copyfileobj(member, file)
        for model in finished.models:
            finished.model(model["name"]).save(folder.named("models", model["name"], ".npz"))
        if report:
            finished.save_report(folder.path("report.html"))
        for name in finished.figures() if figures else ():
            finished.save_figure(name, folder.path(f"figures/{name}.{figures}"))
    if as_json:
        print_json(finished.fields | {"files": folder.written})
    else:
        typer.echo(f"The results are in {out}", err=True)


def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="The id of a stored model.")],
    x: InputFile,
    confounds: Annotated[Path | None, typer.Option(help="Their confounds.")] = None,
    y: Annotated[Path | None, typer.Option(help="Their true scores, if known.")] = None,
    url: Url = None,
) -> None:
    """Apply a stored model to new subjects, and print the predictions as CSV."""
    client = _client(url)
    made = client.model(model).predict(x, confounds=confounds, y=y)
    print_notices(made.notices)
    typer.echo(client.connection.send("GET", f"{made.path}/table?format=csv").content, nl=False)


def cancel(job: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Stop a job, and print its status."""
    cancelled = _client(url).job(job).cancel()
    if as_json:
        print_json(cancelled.fields)
    else:
        typer.echo(cancelled.status)


def jobs(
    status: Annotated[str | None, typer.Option(help="Only jobs in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to list.")] = 20,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    found = [job.fields for job in _client(url).jobs(limit, status=status)]
    if as_json:
        print_json(found)
    else:
        print_table(found, ["id", "name", "status", "n_subjects", "created_at"])


def follow(job: Job, as_json: bool = False) -> None:
    try:
        job.wait()
    finally:
        if as_json:
            print_json(job.fields)
    if not as_json:
        print_notices(job.notices)
        rows = partial(job.client.connection.items, format="json")
        print_findings(job.tables, lambda name: list(rows(f"{job.path}/tables/{name}")))


def _client(url: str | None) -> Client:
    from crossmode.client import Client

    return Client(url, retry_seconds=RETRY_SECONDS)

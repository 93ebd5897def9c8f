"""`crossmode demo`: both analyses of the example study, through a real server."""

from pathlib import Path
from typing import Annotated

import typer

from crossmode.cli.remote import follow


def demo(
    out: Annotated[
        Path, typer.Option(help="The folder for the example's data and reports.", file_okay=False)
    ] = Path("crossmode-demo"),
) -> None:
    """Run both analyses on made-up data, and leave the data and the reports."""
    from crossmode.client import Client
    from crossmode.client.local import local_service
    from crossmode.example import example_specs, write_example

    files = write_example(out)
    typer.echo(f"Wrote the example study to {out}. Starting a private service.")
    with local_service() as service, Client(service.url, key="") as client:
        datasets = {name: client.upload(path).id for name, path in files.items()}
        for analysis, spec in example_specs(datasets).items():
            typer.secho(f"\n{spec['name']}", bold=True)
            job = client.submit(spec)
            follow(job)
            typer.echo(f"Report: {job.save_report(out / f'{analysis}.html')}")

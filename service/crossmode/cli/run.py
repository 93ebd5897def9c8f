"""`crossmode run`: one analysis of local files, with no server."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from crossmode.cli.folder import ResultFolder
from crossmode.cli.output import AsJson, print_findings, print_json, print_notices
from crossmode.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from crossmode.analyses.jobs import Plan
    from crossmode.analyses.result import Result
    from crossmode.client.specs import LocalFile
    from crossmode.data.dataset import Dataset
    from crossmode.limits import Limits

Checked = TypeVar("Checked")
SpecFile = Annotated[
    Path,
    typer.Argument(
        metavar="SPEC",
        help='JSON or YAML, or - for standard input. A block may say "file": PATH.',
        allow_dash=True,
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Only check the spec, and say who would be included.")
]


def run(
    spec_file: SpecFile,
    out: Annotated[Path, typer.Option(help="The folder for the results.", file_okay=False)],
    report: Annotated[bool, typer.Option(help="Write report.html too.")] = True,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Run a spec on local files, with no server, and write its tables, models and report."""
    from crossmode.client.progress import progress_bar
    from crossmode.execution.work import configured_work
    from crossmode.settings import read_settings

    settings = read_settings()
    with ExitStack() as stack:
        # Dask workers on other hosts map the data from files, where they can all reach them.
        shared = None
        if settings.dask_scheduler:
            out.mkdir(parents=True, exist_ok=True)
            shared = Path(stack.enter_context(TemporaryDirectory(dir=out.absolute())))
        plan = _plan(spec_file, settings.limits, shared)
        summary = {"spec": plan.provenance.spec, "n_subjects": plan.subjects.n_subjects}
        if dry_run:
            print_dry_run(summary | {"notices": plan.notices}, as_json)
            return
        folder = stack.enter_context(ResultFolder(out))
        with (
            progress_bar(f"{plan.subjects.n_subjects:,} subjects") as show,
            configured_work(settings, show) as work,
        ):
            result = plan.run(work)
        _write(result, folder, report)
    if as_json:
        print_json(summary | {"notices": result.notices, "files": folder.written})
    else:
        print_notices(result.notices)
        print_findings(result.tables, lambda name: result.tables[name].to_pylist())
        typer.echo(f"The results are in {out}", err=True)


def print_dry_run(plan: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(plan)
    else:
        print_notices(plan["notices"])
        typer.echo(f"The spec is valid, and would use {plan['n_subjects']:,} subjects.")


def _plan(spec_file: Path, limits: "Limits", shared: Path | None) -> "Plan":
    from crossmode.analyses.jobs import SPECS, prepare
    from crossmode.client.specs import read_spec, with_datasets
    from crossmode.data.files import digest_of, open_dataset, save_dataset

    datasets: dict[str, Dataset] = {}

    def add(file: "LocalFile") -> str:
        name = file.path.name
        name = f"{name} ({len(datasets) + 1})" if name in datasets else name
        dataset = _read(file, limits)
        print_notices(f"{name}: {notice}" for notice in dataset.notices)
        if shared:
            datasets[name] = open_dataset(shared, save_dataset(dataset, shared))
        else:
            datasets[name] = replace(dataset, digest=digest_of(dataset))
        return name

    def catalogue(name: str) -> "Dataset":
        if name not in datasets:
            raise NotFoundError(
                f"With no server, a block needs a `file`, not the dataset '{name}'."
            )
        return datasets[name]

    spec = with_datasets(read_spec(spec_file), spec_file.parent, add)
    return prepare(_checked(SPECS, spec), catalogue, limits)


def _read(file: "LocalFile", limits: "Limits") -> "Dataset":
    from pydantic import TypeAdapter

    from crossmode.data.readers import read_dataset
    from crossmode.data.readers.options import ReadOptions
    from crossmode.data.readers.upload import File, Upload

    options = _checked(TypeAdapter(ReadOptions), file.options)
    companions = {role: File(path, path.name) for role, path in file.companions.items()}
    return read_dataset(Upload(File(file.path, file.path.name), options, companions, limits))


def _checked(adapter: "TypeAdapter[Checked]", data: object) -> Checked:
    from pydantic import ValidationError

    from crossmode.faults import faults_in, summary

    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        raise InvalidInputError(summary(faults_in(error.errors(), data))) from None


def _write(result: "Result", folder: ResultFolder, report: bool) -> None:
    from crossmode.analyses.model_file import write_model
    from crossmode.report.archive import result_files

    for name, pieces in result_files(result):
        folder.write(name, pieces)
    for model in result.models:
        folder.model_path(model.card.name).write_bytes(write_model(model, result.provenance))
    if report:
        from crossmode.report.document import render_report

        folder.write("report.html", [render_report(result).encode()])

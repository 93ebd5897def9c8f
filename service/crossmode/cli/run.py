"""`crossmode run`: one analysis of local files, with no server."""

import gc
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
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
)
from crossmode.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from crossmode.analyses.jobs import Plan
    from crossmode.analyses.result import Result
    from crossmode.client.specs import LocalFile
    from crossmode.data.dataset import Dataset
    from crossmode.limits import Limits

SpecFile = Annotated[
    Path,
    typer.Argument(
        metavar="SPEC",
        help='JSON or YAML, or - for standard input. A block may say "file": PATH.',
        allow_dash=True,
    ),
]
Maps = Annotated[
    bool, typer.Option("--maps", help="Write X's loadings or patterns in the shape of the input.")
]


def run(
    spec_file: SpecFile,
    out: Out = DEFAULT_FOLDER,
    report: Report = True,
    figures: Figures = None,
    maps: Maps = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Run a spec on local files, with no server, and write its tables, models and report."""
    _load_libraries()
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
        _write(result, folder, report, figures)
        if maps:
            _write_maps(result, folder)
    if as_json:
        print_json(summary | {"notices": result.notices, "files": folder.written})
    else:
        print_notices(result.notices)
        print_findings(result.tables, lambda name: result.tables[name].to_pylist())
        typer.echo(f"The results are in {out}", err=True)


@cache
def _load_libraries() -> None:
    """The garbage collector would search them again and again, for much of a small job."""
    gc.disable()
    # pyarrow loads pandas with its first array.
    for name in ("crossmode.analyses.jobs", "crossmode.data.readers", "pandas", "scipy.linalg"):
        import_module(name)
    gc.freeze()
    gc.enable()


def _plan(spec_file: Path, limits: Limits, shared: Path | None) -> Plan:
    from crossmode.analyses.jobs import SPECS, prepare
    from crossmode.client.specs import read_spec, with_datasets
    from crossmode.data.files import digest_of, open_dataset, save_dataset

    datasets: dict[str, Dataset] = {}

    def add(file: LocalFile) -> str:
        name = file.path.name
        name = f"{name} ({len(datasets) + 1})" if name in datasets else name
        dataset = _read(file, limits)
        print_notices(f"{name}: {notice}" for notice in dataset.notices)
        if shared:
            datasets[name] = open_dataset(shared, save_dataset(dataset, shared))
        else:
            datasets[name] = replace(dataset, digest=digest_of(dataset))
        return name

    def catalogue(name: str) -> Dataset:
        if name not in datasets:
            raise NotFoundError(
                f"With no server, a block needs a `file`, not the dataset '{name}'."
            )
        return datasets[name]

    spec = with_datasets(read_spec(spec_file), spec_file.parent, add)
    return prepare(_checked(SPECS, spec), catalogue, limits)


def _read(file: LocalFile, limits: Limits) -> Dataset:
    from pydantic import TypeAdapter

    from crossmode.data.readers import read_dataset
    from crossmode.data.readers.options import ReadOptions
    from crossmode.data.readers.upload import File, Upload

    options = _checked(TypeAdapter(ReadOptions), file.options)
    companions = {role: File(path, path.name) for role, path in file.companions.items()}
    return read_dataset(Upload(File(file.path, file.path.name), options, companions, limits))


def _checked[Checked](adapter: TypeAdapter[Checked], data: object) -> Checked:
    from pydantic import ValidationError

    from crossmode.faults import faults_in, summary

    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        raise InvalidInputError(summary(faults_in(error.errors(), data))) from None


def _write(result: Result, folder: ResultFolder, report: bool, figures: Figures) -> None:
    from crossmode.analyses.model_file import write_model
    from crossmode.report.archive import result_files

    for name, pieces in result_files(result):
        folder.write(name, pieces)
    for model in result.models:
        path = folder.named("models", model.card.name, ".npz")
        path.write_bytes(write_model(model, result.provenance))
    if report:
        from crossmode.report.document import render_report

        folder.write("report.html", [render_report(result).encode()])
    if figures:
        from crossmode.report.drawing import render_chart
        from crossmode.report.figures import charts_of

        for chart in charts_of(result):
            folder.write(f"figures/{chart.name}.{figures}", [render_chart(chart, figures)])


def _write_maps(result: Result, folder: ResultFolder) -> None:
    from crossmode.report.weights import component_weights, model_weights

    if result.geometry is None:
        print_notices(["X is a plain table, or comes from several blocks, so it has no maps."])
    elif "x_weights" in result.tables:
        for component in result.tables["x_weights"]["component"].unique().to_pylist():
            file = component_weights(result, component, "loading")
            folder.write(f"maps/component-{component}{file.suffix}", [file.content])
    else:
        for model in result.models:
            for target in model.card.inputs.y.terms:
                file = model_weights(model, target, "pattern")
                path = folder.named("maps", f"{model.card.name}-{target}", file.suffix)
                path.write_bytes(file.content)

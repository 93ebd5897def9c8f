"""Which sources a project may use, and which importer serves a request."""

from collections.abc import Callable
from functools import partial

from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.platforms.fetching import Fetching
from crossmode.platforms.folders import fetch_folder, locate
from crossmode.platforms.redcap import fetch_redcap
from crossmode.platforms.specs import (
    FolderImport,
    ImportSpec,
    RedcapImport,
    XnatFilesImport,
    XnatTableImport,
)
from crossmode.platforms.xnat import fetch_xnat_files, fetch_xnat_table
from crossmode.settings import Settings
from crossmode.sources import FolderSource, RedcapSource, Source, XnatSource


def sources_of(settings: Settings, project: str) -> dict[str, Source]:
    return {
        name: source
        for name, source in settings.sources.items()
        if source.projects is None or project in source.projects
    }


def importer(settings: Settings, project: str, spec: ImportSpec) -> Callable[[Fetching], Upload]:
    """Check all that can be known without asking a platform."""
    sources = sources_of(settings, project)
    match sources.get(spec.source), spec:
        case RedcapSource() as source, RedcapImport():
            return partial(fetch_redcap, source, spec)
        case XnatSource() as source, XnatTableImport():
            return partial(fetch_xnat_table, source, spec)
        case XnatSource() as source, XnatFilesImport():
            return partial(fetch_xnat_files, source, spec)
        case FolderSource() as source, FolderImport():
            for path in (spec.path, *spec.companions.values()):
                locate(source.path.resolve(), path)
            return partial(fetch_folder, source, spec)
        case None, _:
            raise InvalidInputError(
                f"There is no source named {listing([spec.source])}. This project has "
                f"{listing(sources) or 'none'}; the operator lists them in CROSSMODE_SOURCES.",
                "source",
            )
    raise InvalidInputError(
        f"{listing([spec.source])} is a source of kind '{sources[spec.source].kind}', and cannot "
        f"serve an import of kind '{spec.kind}'.",
        "kind",
    )

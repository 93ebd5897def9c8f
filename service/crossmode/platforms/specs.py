"""What a caller may ask to import. A request names a source, and never an address."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from crossmode.data.blocks import StrictModel
from crossmode.data.readers.options import ReadOptions

Role = Literal["mask", "atlas", "regions", "subjects", "dictionary"]
Text = Annotated[str, Field(min_length=1, max_length=1_000, pattern=r"^[^\x00]*$")]
Names = Annotated[list[Text], Field(min_length=1, max_length=10_000)]
DataType = Annotated[str, Field(pattern=r"^\w+:\w+$", max_length=200)]
XmlPath = Annotated[str, Field(pattern=r"^[\w:/.@=\[\] -]+$", max_length=300)]


class Import(StrictModel):
    source: Text
    """The name of a source that `GET /v1/sources` lists."""
    options: ReadOptions = ReadOptions()
    """How to read what is fetched, as for an upload."""


class RedcapImport(Import):
    """Records of a REDCap project. Fields marked as identifiers come only if named in `fields`."""

    kind: Literal["redcap"]
    fields: Names | None = None
    """Fields to export, beside the record id and those of `forms`. With neither, all."""
    forms: Names | None = None
    """Instruments to export, by their unique names."""
    events: Names | None = None
    """Events to export, by their unique names. By default, all."""
    filter_logic: Text | None = None
    """A condition on records in REDCap's syntax: `[age] > 30`."""


class XnatTableImport(Import):
    """A listing of an XNAT project's subjects, or of its experiments of one type."""

    kind: Literal["xnat_table"]
    data_type: DataType | None = None
    """The experiments to list, such as `xnat:mrSessionData`. Without it, subjects are listed."""
    columns: Annotated[list[XmlPath], Field(min_length=1, max_length=200)]
    """XML paths, or XNAT's short names for them: `gender`, `xnat:mrSessionData/age`."""


class XnatFilesImport(Import):
    """The files of one resource, from each session of an XNAT project or from the project."""

    kind: Literal["xnat_files"]
    resource: Text
    """The resource's label: `NIFTI`."""
    files: Text = "*"
    """Which of its files to fetch, as a glob pattern."""
    level: Literal["session", "scans", "assessors", "project"] = "session"
    """What the resource belongs to."""
    data_type: DataType = "xnat:mrSessionData"
    """The type of the sessions."""
    scan_type: Text = "*"
    """With the level `scans`, a glob pattern for the scans' type: `rest*`."""
    companions: dict[Role, Text] = Field(default={})
    """Files of the project's own resources, each as `RESOURCE/name`."""


class FolderImport(Import):
    """A file under a listed folder, or a folder under it, which is read like an archive."""

    kind: Literal["folder"]
    path: Text
    """Relative to the source's folder."""
    companions: dict[Role, Text] = Field(default={})
    """The paths of a mask, atlas or other companion, under the same source."""


ImportSpec = RedcapImport | XnatTableImport | XnatFilesImport | FolderImport
IMPORTS: TypeAdapter[ImportSpec] = TypeAdapter(Annotated[ImportSpec, Field(discriminator="kind")])

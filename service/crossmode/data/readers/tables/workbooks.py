"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from crossmode.data.dataset import Dataset
from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.sizes import check_expanded, check_objects, check_shape
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.layout import SAMPLE_COLUMNS, SAMPLE_ROWS, find_layout
from crossmode.data.readers.tables.spelling import kind_of, tidy
from crossmode.data.readers.tables.table import Table, Words, split_cells, written
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, TooLargeError, listing
from crossmode.limits import Limits

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

# The XML of a cell seldom takes more.
CELL_BYTES = 100


def read_workbook(upload: Upload) -> Dataset:
    with upload.file.path.open("rb") as file:
        table = sheet_table(file, upload.file.name, upload.options, upload.limits)
    return label(table, upload)


def sheet_table(file: BinaryIO, name: str, options: TableOptions, limits: Limits) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    _check_size(file, limits)
    file.seek(0)
    try:
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet, notices = _choose_sheet(workbook, options.sheet)
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise TooLargeError(
            f"A sheet of '{name}' is too large: {error}. Delete any stray cells far from the "
            "table, or save the table as CSV."
        ) from error
    if sheet.start is None:
        raise InvalidInputError(f"The sheet '{sheet.name}' of '{name}' is empty.", "options.sheet")
    check_shape(sheet.height, sheet.width, limits)
    check_objects(sheet.height * sheet.width, "workbook", limits)
    rows: list[Sequence[object]] = [*sheet.to_python(preserve_errors=True)]
    if options.header:
        rows[:0] = [[]] * sheet.start[0]
    layout = find_layout(_corner(rows[: (options.header or 0) + SAMPLE_ROWS]), options)
    names = None if layout.header is None else [tidy(written(c)) for c in rows[layout.header]]
    body = [row for row in rows[layout.first :] if any(tidy(written(cell)) for cell in row)]
    numbers, words = split_cells(body, sheet.width)
    return Table(names, numbers, Words.by_column([words]), notices=(*notices, *layout.notices))


def _corner(rows: Sequence[Sequence[object]]) -> list[list[str]]:
    return [[tidy(written(cell)) for cell in row[:SAMPLE_COLUMNS]] for row in rows]


def _check_size(file: BinaryIO, limits: Limits) -> None:
    """The library loads a whole sheet at once, so its size is judged from the zip beforehand."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_expanded(sum(member.file_size for member in members), limits)
        for member in members:
            if member.filename.endswith((".xml", ".bin")):
                check_objects(member.file_size // CELL_BYTES, "workbook", limits)


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None
) -> tuple[CalamineSheet, list[str]]:
    """The sheet that the user names, else the first visible one with a table of numbers."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        if wanted not in workbook.sheet_names:
            raise InvalidInputError(
                f"There is no sheet '{wanted}'. The sheets are {listing(workbook.sheet_names)}.",
                "options.sheet",
            )
        return load(wanted), []
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    passed = []
    for chosen in map(load, names):
        if _holds_numbers(chosen):
            break
        passed.append(chosen)
    else:
        chosen = max(passed, key=lambda sheet: sheet.height * sheet.width)
    others = [name for name in names if name != chosen.name]
    notice = f"The sheet '{chosen.name}' was read. Set options.sheet to read {listing(others)}."
    return chosen, [notice] if others else []


def _holds_numbers(sheet: CalamineSheet) -> bool:
    rows = _corner(sheet.to_python(nrows=SAMPLE_ROWS)) if sheet.width > 1 else []
    numeric = sum(any(kind_of(cell) == "number" for cell in row) for row in rows)
    return numeric >= 2 and 2 * numeric >= sum(map(any, rows))

"""A workbook's sheet, by way of text, so that titles and totals are passed over alike."""

import csv
import io
import re
import zipfile
from datetime import timedelta
from typing import IO, Any

from driftbandit.errors import InputError
from driftbandit.tables.delimited import read_delimited
from driftbandit.tables.text import listing
from driftbandit.tables.workspace import Sheet, Workspace

_UNZIPPED_SHARE = 16  # a sheet is held in memory several times over
_BYTES_A_CELL = 200
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def read_workbook(space: Workspace, file: IO[bytes], wanted: str | None) -> Sheet:
    """The sheet so named, or else the first visible one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = io.BytesIO(file.read(space.memory // _UNZIPPED_SHARE + 1))
    try:
        _check_size(space, content)
        book = CalamineWorkbook.from_filelike(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(
                f"--sheet: {space.name} has no sheet {wanted!r}, only {listing(book.sheet_names)}."
            )
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = map(book.get_sheet_by_name, visible if wanted is None else [wanted])
        tables = [s for s in sheets if s.height > 1]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{space.name} cannot be read as a workbook: {error}. If it is a zip file, unpack it."
        ) from None
    if not tables:
        raise InputError(f"{space.name} has no visible sheet with a header and rows below it.")
    sheet = next((table for table in tables if table.width > 1), tables[0])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        map(_cell, row) for row in sheet.to_python(skip_empty_area=False)
    )
    text.seek(0)
    found = read_delimited(space, text, ",")
    found.mark = "."
    if others := listing(table.name for table in tables if table is not sheet):
        found.notes.append(f"Read the sheet {sheet.name!r}, not {others}. --sheet picks one.")
    return found


def _cell(cell: Any) -> Any:
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():.6f} s"
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_size(space: Workspace, content: io.BytesIO) -> None:
    """Calamine allocates every cell up to a sheet's last, and aborts if it cannot."""
    most_bytes, most_cells = (space.memory // n for n in (_UNZIPPED_SHARE, _BYTES_A_CELL))
    size, cells = len(content.getbuffer()), 0
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            size = sum(part.file_size for part in archive.infolist())
            for part in archive.namelist():
                if "worksheets/" in part and (
                    last := _LAST_CELL.search(archive.open(part).read(4000))
                ):
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(last[1])))
                    cells += width * int(last[2])
    content.seek(0)
    if size > most_bytes or cells > most_cells:
        raise InputError(
            f"{space.name} is too large: the limits for a workbook are {most_bytes // 10**6:,} MB "
            f"unzipped and {most_cells:,} cells, empty ones included. Save the sheet as CSV."
        )

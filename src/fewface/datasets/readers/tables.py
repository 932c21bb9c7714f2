"""Reading the rows of delimited text files and .xlsx workbooks, one at a time and within limits."""

import csv
import io
import re
import warnings
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from fewface.errors import InputError

# Safety limits, which docs/datasets.md states.
MAX_BYTES = 64_000_000  # Of a text file, or of an unpacked workbook without its pictures.
MAX_ROWS = 500_000
MAX_HEADER_ROW = 1000  # How many rows with content are searched for the header.
MAX_COLUMNS = 256  # Later columns are ignored.
MAX_SHEETS = 20  # Later sheets are ignored.
MAX_LINE_LENGTH = 1_000_000  # In characters.
MAX_EXPANSION = 50  # How many times its own size a workbook may unpack to.
_SMALL_WORKBOOK_BYTES = 4_000_000  # A workbook that unpacks to no more than this is exempt from that.

SEPARATORS = ",;\t|"
_EXCEL_LAST_ROW = 1_048_576

Row = tuple[int, list[str]]  # A row's number, from 1, and its cells.


def open_tables(
    path: Path, separators: str = SEPARATORS, limit: int = MAX_BYTES
) -> AbstractContextManager[Iterator[Iterator[Row]]]:
    """Return a context manager that gives each candidate table in a file, as an iterator of non-empty rows.

    A workbook has a candidate for each sheet, and a text file has one for each of `separators`. The caller
    uses the first in which it recognizes a header. `limit` is the most bytes that a text file may have.
    """
    if path.suffix.lower() == ".xlsx":
        return _open_workbook(path)
    return _open_text(path, separators, limit)


def normalize_heading(cell: str) -> str:
    """Return a heading in lower case and with only its letters and digits: "File Name" gives "filename"."""
    return re.sub(r"[\W_]", "", cell).lower()


@contextmanager
def _open_text(path: Path, separators: str, limit: int) -> Iterator[Iterator[Iterator[Row]]]:
    """Give a UTF-8 or UTF-16 file's rows once for each separator, and turn read errors into `InputError`."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 10**6:,} MB.")
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(content), encoding, newline=""):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{path} has a line of more than the limit of {MAX_LINE_LENGTH:,} characters."
                )
            yield line

    def rows(separator: str) -> Iterator[Row]:
        for number, row in enumerate(csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1):
            if any(row):
                yield number, [cell.strip() for cell in row[:MAX_COLUMNS]]

    try:
        content.decode(encoding)  # Decode it all first, so that an error has its position in the file.
        yield map(rows, separators)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} is not in the UTF-8 encoding (see line {line}), so its names could be misread. "
            "Save it as 'CSV UTF-8' or as .xlsx."
        ) from error
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as CSV in UTF-8.") from error


@contextmanager
def _open_workbook(path: Path) -> Iterator[Iterator[Iterator[Row]]]:
    """Give the rows of each sheet. Distant, empty and merged cells take no memory."""
    from openpyxl import load_workbook

    # openpyxl warns about the features of a workbook that it skips.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_unpacked_size(zipfile.ZipFile(file).infolist(), path)
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield map(_sheet_rows, book.worksheets[:MAX_SHEETS])
        except InputError:
            raise
        except MemoryError:
            raise InputError(f"There is not enough memory to read {path}. Save it as CSV.") from None
        except Exception as error:  # Damage can raise an error of zipfile, the XML parser or openpyxl.
            raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx or CSV.") from error


def _check_unpacked_size(parts: list[zipfile.ZipInfo], path: Path) -> None:
    """Raise an error if the parts of a workbook would unpack to more than the limits allow."""
    total_bytes = sum(part.file_size for part in parts)
    picture_bytes = sum(part.file_size for part in parts if part.filename.startswith("xl/media/"))
    expansion_limit = max(_SMALL_WORKBOOK_BYTES, MAX_EXPANSION * path.stat().st_size)
    if total_bytes - picture_bytes > MAX_BYTES or total_bytes > expansion_limit:
        raise InputError(
            f"{path} unpacks to {total_bytes // 10**6:,} MB. A workbook's limit is {MAX_BYTES // 10**6} MB, "
            f"and {MAX_EXPANSION} times its own size. Save its table as CSV."
        )
    if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts):
        # Spreadsheets use no other compression, and zipfile would unpack it without a limit on memory.
        raise zipfile.BadZipFile


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    """Yield the non-empty rows of a worksheet, each up to its last filled cell."""
    sheet.reset_dimensions()  # Some programs write wrong dimensions.
    previous = None
    for number, row in zip(range(1, _EXCEL_LAST_ROW + 1), sheet.iter_rows(max_col=MAX_COLUMNS), strict=False):
        if row is not previous:  # openpyxl yields the same object for every missing row.
            previous = row
            filled = {
                index: _displayed_text(cell.value, cell.number_format)
                for index, cell in enumerate(row)
                if cell.value is not None
            }
            if filled:
                yield number, [filled.get(index, "").strip() for index in range(max(filled) + 1)]


def _displayed_text(value: object, number_format: str) -> str:
    """Return a cell's text with any leading zeros that it shows: the person 007 is stored as the number 7."""
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return str(value)

"""The rows of text files and workbooks, read one at a time and within limits."""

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

MAX_BYTES = 64_000_000  # of a text file, or of an unpacked workbook without its pictures
MAX_ROWS = 500_000
HEADER_ROWS = 1000  # how far down the header may be
MAX_COLUMNS = 256  # those beyond are not read
MAX_SHEETS = 20  # likewise
MAX_LINE = 1_000_000
MAX_EXPANSION = 50  # times a workbook's size, once it unpacks to more than `_SMALL`
SEPARATORS = ",;\t|"
_SMALL = 4_000_000
_LAST_ROW = 1_048_576

Row = tuple[int, list[str]]  # its number, and its cells. Empty rows are passed over.


def tables_in(
    path: Path, separators: str = SEPARATORS, limit: int = MAX_BYTES
) -> AbstractContextManager[Iterator[Iterator[Row]]]:
    """Each way to read a file as a table. `separators` and the `limit` in bytes are for text."""
    return sheets(path) if path.suffix.lower() == ".xlsx" else splittings(path, separators, limit)


def heading(cell: str) -> str:
    """A column's name, in lower case and without separators."""
    return re.sub(r"[\W_]", "", cell).lower()


@contextmanager
def splittings(path: Path, separators: str, limit: int) -> Iterator[Iterator[Iterator[Row]]]:
    """Give a text file's rows as each separator would part them."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 10**6:,} MB.")
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(content), encoding, newline=""):
            if len(line) > MAX_LINE:
                raise InputError(f"{path} has a line of more than the limit of {MAX_LINE:,} characters.")
            yield line

    def rows(separator: str) -> Iterator[Row]:
        for number, row in enumerate(csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1):
            if any(row):
                yield number, [cell.strip() for cell in row[:MAX_COLUMNS]]

    try:
        content.decode(encoding)  # at once, so that an error knows its place in the file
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
def sheets(path: Path) -> Iterator[Iterator[Iterator[Row]]]:
    """Give the rows of each sheet. What lies far off, empty or merged, costs nothing."""
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of features that it skips
        try:
            _check_unpacked(zipfile.ZipFile(file).infolist(), path)
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield map(_sheet_rows, book.worksheets[:MAX_SHEETS])
        except InputError:
            raise
        except MemoryError:
            raise InputError(f"There is not enough memory to read {path}. Save it as CSV.") from None
        except Exception as error:  # damage shows as an error of zip, XML or openpyxl itself
            raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx or CSV.") from error


def _check_unpacked(parts: list[zipfile.ZipInfo], path: Path) -> None:
    whole = sum(part.file_size for part in parts)
    pictures = sum(part.file_size for part in parts if part.filename.startswith("xl/media/"))
    if whole - pictures > MAX_BYTES or whole > max(_SMALL, MAX_EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to {whole // 10**6:,} MB. A workbook's limit is {MAX_BYTES // 10**6} MB, "
            f"and {MAX_EXPANSION} times its own size. Save its table as CSV."
        )
    if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts):
        raise zipfile.BadZipFile  # no spreadsheet packs so, and zipfile would unpack it without bound


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs write wrong ones
    previous = None
    for number, row in zip(range(1, _LAST_ROW + 1), sheet.iter_rows(max_col=MAX_COLUMNS), strict=False):
        if row is not previous:  # one object stands for all the rows that are missing
            previous = row
            filled = {i: _shown(c.value, c.number_format) for i, c in enumerate(row) if c.value is not None}
            if filled:
                yield number, [filled.get(index, "").strip() for index in range(max(filled) + 1)]


def _shown(value: object, number_format: str) -> str:
    """A cell as the spreadsheet shows it: a person 007 is stored as the number 7."""
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return str(value)

"""The table reader behind manifests, labels, pair files and score files.

It gives the rows of delimited text, which may be compressed, and of .xlsx workbooks, one at a time and within
limits. Each caller describes the layouts that it knows as `TableFormat`s.
"""

import csv
import io
import re
import warnings
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from fewface.datasets.readers.compression import read_unpacked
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
WHITESPACE = " "  # As a separator, it stands for any run of spaces and tabs.
_PICKLE_SUFFIXES = (".bin", ".pkl", ".pickle")
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
_EXCEL_LAST_ROW = 1_048_576

Row = tuple[int, list[str]]  # A row's number, from 1, and its cells.
# A function from separators to a file's candidate tables: one for each separator, or for each sheet.
_Candidates = Callable[[str], Iterator[Iterator[Row]]]
Parsed = TypeVar("Parsed")


class TableFormat(NamedTuple, Generic[Parsed]):
    """A layout that a file may have."""

    # Reads the non-empty rows, or returns None if they have another layout or were split wrongly.
    parse: Callable[[Iterator[Row]], Parsed | None]
    separators: str = SEPARATORS  # Those to try, in order. A workbook's sheets are tried in their place.


def read_table(path: Path, formats: Iterable[TableFormat[Parsed]], limit: int = MAX_BYTES) -> Parsed | None:
    """Return what the first format that recognizes a file makes of it, or None if none does.

    `limit` is the most bytes that a text file may have, once it is unpacked.
    """
    with _open_workbook(path) if is_workbook(path) else _open_text(path, limit) as candidates:
        for parse, separators in formats:
            for rows in candidates(separators):
                if (parsed := parse(rows)) is not None:
                    return parsed
    return None


def is_workbook(path: Path) -> bool:
    """Return whether a file is read as an Excel workbook."""
    return path.suffix.lower() == ".xlsx"


def top_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Return the rows among which a header is looked for. Those that are not consumed stay in `rows`."""
    return islice(rows, MAX_HEADER_ROW)


def split_lines(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Yield the non-empty rows of some lines of text."""
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ") for line in lines)
    for number, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
        if any(row):
            yield number, list(map(str.strip, row[:MAX_COLUMNS]))


def normalize_heading(cell: str) -> str:
    """Return a heading in lower case and with only its letters and digits: "File Name" gives "filename"."""
    return re.sub(r"[\W_]", "", cell).lower()


@contextmanager
def _open_text(path: Path, limit: int) -> Iterator[_Candidates]:
    """Give a UTF-8 or UTF-16 file's rows once for each separator, and turn read errors into `InputError`."""
    if path.suffix.lower() in _PICKLE_SUFFIXES or _PICKLE_START.match(content := read_unpacked(path, limit)):
        raise InputError(
            f"{path} is a pickle, which could run any code, so it is never loaded. Give a CSV file."
        )
    if content.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive. Unpack it or, if it is a workbook, name it .xlsx.")
    encoding = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(content), encoding, newline=""):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{path} has a line of more than the limit of {MAX_LINE_LENGTH:,} characters."
                )
            yield line

    try:
        content.decode(encoding)  # Decode it all first, so that an error has its position in the file.
        yield lambda separators: (split_lines(lines(), separator) for separator in separators)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} is not in the UTF-8 encoding (see line {line}), so its names could be misread. "
            "Save it as 'CSV UTF-8' or as .xlsx."
        ) from error
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as CSV in UTF-8.") from error


@contextmanager
def _open_workbook(path: Path) -> Iterator[_Candidates]:
    """Give the rows of each sheet. Distant, empty and merged cells take no memory."""
    from openpyxl import load_workbook

    # openpyxl warns about the features of a workbook that it skips.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_unpacked_size(zipfile.ZipFile(file).infolist(), path)
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield lambda _: map(_sheet_rows, book.worksheets[:MAX_SHEETS])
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

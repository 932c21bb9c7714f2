"""A table of photos with the columns path and person, and optionally role and tags."""

import csv
import io
import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from fewface.datasets.listing import Note, Record, Role
from fewface.datasets.memo import remembered
from fewface.datasets.storage import hash_files
from fewface.datasets.wording import some
from fewface.errors import InputError, suggest

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

# The headings of each column, the likeliest first, in lower case and without separators.
_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "photo"),
    "person": ("person", "label", "subject", "identity", "name"),
    "role": ("role", "roles", "split"),
    "tags": ("tags", "tag"),
}
_ROLES: dict[str, Role] = {
    "gallery": "gallery",
    "train": "gallery",
    "probe": "probe",
    "test": "probe",
    "query": "probe",
}

Rows = list[list[str]]


def list_manifest(path: Path, cache: Path) -> tuple[list[Record], list[Note]]:
    """Give the manifest's records, and notes. Paths in it start from its own folder."""
    entries, problems = [], []
    for number, row in remembered(_read_table, [path], path, cache)[0]:
        try:
            entries.append(_entry(row, path.parent))
        except InputError as error:
            problems.append(f"row {number}: {error}")
    if problems:
        raise InputError(f"{path} has rows that cannot be used:\n  " + some(problems, 30, separator="\n  "))
    hashes = hash_files(path.parent, [name for name, *_ in entries], path, cache)
    records = [
        Record(name, person, hashes[name], tags, role) for name, person, tags, role in dict.fromkeys(entries)
    ]
    repeated = len(entries) - len(records)
    return records, [
        Note(f"Rows of the manifest that repeat another were left out: {repeated}.")
    ] if repeated else []


def _entry(row: dict[str, str], folder: Path) -> tuple[str, str, tuple[str, ...], Role | None]:
    if row["surplus"]:
        raise InputError(
            f"{row['surplus']!r} is under no heading. Put quotes around a value with a separator."
        )
    if empty := [column for column in ("path", "person") if not row[column]]:
        raise InputError(f"the {empty[0]} is empty.")
    file = Path(os.path.normpath(folder / row["path"].replace("\\", "/")))
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise InputError(f"there is no file {row['path']!r}. Paths start from the manifest's folder.")
    role = row.get("role", "").lower()
    if role and role not in _ROLES:
        raise InputError(f"{row['role']!r} is not a role. {suggest(role, ['gallery', 'probe'])}")
    tags = {tag.strip() for tag in re.split("[,;|]", row.get("tags", ""))} - {""}
    if "all" in tags:
        raise InputError("the tag 'all' is kept for the whole set of probes. Choose another.")
    return (
        Path(os.path.relpath(file, folder)).as_posix(),
        row["person"],
        tuple(sorted(tags)),
        _ROLES.get(role),
    )


def _read_table(path: Path) -> list[tuple[int, dict[str, str]]]:
    """The numbered rows under the first header, whichever sheet or separator it is found with."""
    for rows in _sheets(path) if path.suffix.lower() == ".xlsx" else _splittings(path):
        rows = [[cell.strip() for cell in row] for row in rows]
        for top, header in enumerate(rows):
            columns = _columns(header, path)
            if {"path", "person"} <= columns.keys():
                width = max(index for index, heading in enumerate(header) if heading) + 1
                return [
                    (number, _by_column(row, columns, width))
                    for number, row in enumerate(rows[top + 1 :], start=top + 2)
                    if any(row) and row != header
                ]
    raise InputError(
        f"{path} has no header row with the columns 'path' and 'person'. A manifest looks like this:\n"
        "  path,person,role,tags\n  ada/1.jpg,Ada Lovelace,gallery,\n  ada/2.jpg,Ada Lovelace,probe,glasses"
    )


def _by_column(row: list[str], columns: dict[str, int], width: int) -> dict[str, str]:
    padded = row + [""] * width
    surplus = " ".join(row[width:]).strip()
    return {column: padded[index] for column, index in columns.items()} | {"surplus": surplus}


def _columns(header: list[str], path: Path) -> dict[str, int]:
    plain = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    chosen = {
        column: next((h for h in headings if h in plain), None) for column, headings in _HEADINGS.items()
    }
    if (
        chosen["path"]
        and chosen["person"]
        and (twice := [h for h in chosen.values() if h and plain.count(h) > 1])
    ):
        raise InputError(f"{path} has two columns headed {twice[0]!r}. Remove or rename one.")
    return {column: plain.index(heading) for column, heading in chosen.items() if heading}


def _splittings(path: Path) -> list[Rows]:
    content = path.read_bytes()
    try:
        text = content.decode("utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
        return [
            list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
            for separator in ",;\t|"
        ]
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} is not in the UTF-8 encoding (see line {line}), so its names could be misread. "
            "Save it as 'CSV UTF-8' or as .xlsx."
        ) from error
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as CSV in UTF-8.") from error


def _sheets(path: Path) -> list[Rows]:
    from openpyxl import load_workbook

    try:
        sheets = load_workbook(path, data_only=True).worksheets
    except Exception as error:  # damage shows as an error of zip, XML or openpyxl itself
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx or CSV.") from error
    return [
        [[_shown(cell.value, cell.number_format) for cell in row] for row in sheet.rows] for sheet in sheets
    ]


def _shown(value: object, number_format: str) -> str:
    """A cell as the spreadsheet shows it: a person 007 is stored as the number 7."""
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return "" if value is None else str(value)

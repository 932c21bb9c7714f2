"""Bringing a finished report to the user: ``python -m fewface.pipeline.publish REPORT PARAMS``."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from fewface.files import write_if_changed
from fewface.git import keep_from_git
from fewface.pipeline.project import Project
from fewface.pipeline.tracking import TrackingError, mirror

INDEX = "provenance.json"


def copy_report(source: Path, folder: Path) -> None:
    """Make `folder` hold this report, and nothing of the one before it. Other files stay."""
    names = json.loads((source / INDEX).read_text())["files"]
    with suppress(OSError, ValueError, KeyError):
        for name in set(json.loads((folder / INDEX).read_text())["files"]) - set(names):
            if (folder / name).resolve().is_relative_to(folder.resolve()):
                (folder / name).unlink(missing_ok=True)
    keep_from_git(folder / "private")
    for name in [INDEX, *names]:
        write_if_changed(folder / name, (source / name).read_bytes())


def main(report: Path, folder: Path) -> int:
    try:
        copy_report(report / "files", folder)
    except OSError as error:
        print(f"Error: cannot write the report: {error}", file=sys.stderr)
        return 1
    outcome = json.loads((report / "outcome.json").read_text())
    experiment = "/".join(["fewface", *folder.parts[1:]])
    try:
        tracked = mirror(outcome["runs"], experiment, Project.here())
    except TrackingError as error:
        tracked = f"not updated: {error}\n         The results are written, and the next run will catch up."
    print(f"\n{outcome['summary']}\n")
    print(f"Report:  {folder / 'report.html'}\nTable:   {folder / 'results.csv'}\nMLflow:  {tracked}")
    for failure in outcome["failures"]:
        print(f"Failed:  {failure}", file=sys.stderr)
    return 1 if outcome["failures"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).parent, Project.reports(Path(sys.argv[2]))))

"""Rule `publish`: copy a finished report from the cache to its folder under ``reports/``.

The rule runs this module with the report job's manifest, the params file and the folder as arguments.
"""

import sys
from pathlib import Path

from fewface.errors import InputError
from fewface.pipeline.publishing.report_folder import copy_report


def main(report: Path, params: Path, folder: Path) -> int:
    """Publish the output folder of a report job, and return the exit status."""
    try:
        copy_report(report / "files", params, folder)
    except (InputError, OSError) as error:
        print(f"Error: cannot write the report: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).parent, Path(sys.argv[2]), Path(sys.argv[3])))

"""Rule `fingerprint`: bring what DVC records into line with what the run uses.

The rule runs this module with the report job's manifest, the report's folder, the digests of the stages
``data`` and ``evaluate``, and the ``.dvc`` files of the run's data as arguments.
"""

import subprocess
import sys
from pathlib import Path

from fewface.files.atomic import write_if_changed
from fewface.pipeline.publishing.report_folder import refresh_private_files

_FOLDER = Path("reports/fingerprints")


def main(manifest: str, folder: str, data: str, evaluate: str, *dvc_files: str) -> int:
    """Write the digests, record the present version of the user's data, and return the exit status."""
    write_if_changed(_FOLDER / "data", f"{data}\n")
    write_if_changed(_FOLDER / "evaluate", f"{evaluate}\n")
    # DVC restores the rest of a report, but never holds the pages that show faces.
    refresh_private_files(Path(manifest).with_name("files"), Path(folder))
    if not dvc_files:
        return 0
    # DVC does the same for the data among a stage's `deps`, which dvc.yaml cannot take from params.yaml.
    return subprocess.call(
        [sys.executable, "-P", "-m", "dvc", "commit", "--force", "--quiet", "--", *dvc_files]
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

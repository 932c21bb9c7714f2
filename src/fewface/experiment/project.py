"""Where the installed workflow lies. The Snakefile that `fewface init` writes includes it from here."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the Snakefile and its companions inside the package; a checkout has them at its root.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]

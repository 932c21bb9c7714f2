"""The location of the installed workflow, from which the Snakefile that `fewface init` writes includes it."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]  # The folder of the `fewface` package.
# The folder with the Snakefile, rules and profiles. It is inside the package in a wheel, and is the root of a
# checkout.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]

# The Snakefile of a new project.
SNAKEFILE = """\
# The rules come from the installed fewface, so they always match it. Add your own below.
from fewface.experiment.project import WORKFLOW


include: WORKFLOW / "Snakefile"


workflow.default_target = "all"
"""

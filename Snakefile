"""Compare face identification methods. `--config params=FILE` runs another file than params.yaml."""

import sys
from pathlib import Path

# A DVC experiment is a copy of the checkout, and must run its own source, not the installed one.
if Path(workflow.basedir, "src", "fewface").is_dir():
    sys.path.insert(0, str(Path(workflow.basedir, "src")))

from fewface.pipeline.progress import Progress
from fewface.pipeline.workflow import Workflow

flow = Workflow(str(config.get("params", "params.yaml")))
if not workflow.remote_exec:
    flow.plan(dry_run=workflow.dryrun)
    if not workflow.output_settings.verbose:
        logger.addFilter(Progress(flow.job))


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/features.smk"
include: "rules/precompute.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"


onerror:
    flow.repeat_problems()


# It has no output, so it always runs, and refreshes reports/ and MLflow where they differ.
rule all:
    default_target: True
    localrule: True
    input:
        ancient(flow.report),
    params:
        folder=lambda _: str(flow.project.reports(flow.params)),
    shell:
        flow.command("publish") + " {input:q} {params.folder:q}"

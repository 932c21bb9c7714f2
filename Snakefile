"""Compare face identification methods. `--config params=FILE` runs another file than params.yaml."""

import sys
from pathlib import Path

# A DVC experiment is a copy of the checkout, and must run its own source, not the installed one.
if Path(workflow.basedir, "src", "fewface").is_dir():
    sys.path.insert(0, str(Path(workflow.basedir, "src")))

from fewface.pipeline.execution.invocation import params_path, require_plain_folder
from fewface.pipeline.execution.progress import Progress
from fewface.pipeline.workflow import Workflow, exiting

flow = Workflow(on_node=workflow.remote_exec)
if not workflow.remote_exec:
    given = workflow.config_settings
    with exiting():
        path = params_path(config, given.config, given.configfiles, Path(workflow.main_snakefile))
        flow.start(path)
    if not workflow.output_settings.verbose:
        logger.addFilter(Progress(flow.label))


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/features.smk"
include: "rules/precompute.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"


onstart:
    flow.stop_jobs_on_signals()
    if workflow.local_exec:
        flow.warm_up(len(list(workflow.dag.needrun_jobs())))


onerror:
    flow.after_failure(report_wanted=any(job.rule.name == "all" for job in workflow.dag.jobs))


rule all:
    """Copy the report to reports/ and mirror it to MLflow. With no output, it always runs."""
    default_target: True
    localrule: True
    input:
        report=the_report,
    params:
        file=lambda _: str(flow.params),
    shell:
        flow.command("publishing.publish") + " {input.report:q} {params.file:q}"

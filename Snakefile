"""Compare face identification methods. `--config params=FILE` runs FILE in place of params.yaml."""

import sys
from pathlib import Path

# A DVC experiment is a copy of the checkout, and must run its own source, not the installed one.
if Path(workflow.basedir, "src", "fewface").is_dir():
    sys.path.insert(0, str(Path(workflow.basedir, "src")))

from fewface.pipeline.execution.invocation import params_path, require_shell_safe_folder
from fewface.pipeline.execution.progress import ProgressFilter
from fewface.pipeline.workflow import Workflow, exit_on_error

# `workflow` is Snakemake's object. `flow` is fewface's, which holds the plan that the rules look jobs up in.
flow = Workflow(on_node=workflow.remote_exec)
if not workflow.remote_exec:
    options = workflow.config_settings
    with exit_on_error():
        path = params_path(config, options.config, options.configfiles, Path(workflow.main_snakefile))
        flow.start(path)
    if not workflow.output_settings.verbose:
        logger.addFilter(ProgressFilter(flow.label))


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/features.smk"
include: "rules/precompute.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"


onstart:
    flow.stop_jobs_on_signals()
    if workflow.local_exec:
        flow.start_fork_server_for(len(list(workflow.dag.needrun_jobs())))


onerror:
    flow.after_failure(report_wanted=any(job.rule.name == "all" for job in workflow.dag.jobs))


rule all:
    """Copy the report to reports/ and mirror it to MLflow. The rule has no output, so it always runs."""
    default_target: True
    localrule: True
    input:
        report=report_input,
    params:
        file=lambda _: str(flow.params),
    shell:
        flow.command("publishing.publish") + " {input.report:q} {params.file:q}"

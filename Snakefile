# Compare face identification methods. `--config params=FILE` runs FILE in place of params.yaml.
import sys
from pathlib import Path

# A DVC experiment is a copy of the checkout, and must run its own source, not the installed one.
if Path(workflow.basedir, "src", "fewface").is_dir():
    sys.path.insert(0, str(Path(workflow.basedir, "src")))

from fewface.pipeline.execution.invocation import params_path, require_shell_safe_folder
from fewface.pipeline.execution.progress import shorten_terminal_output
from fewface.pipeline.execution.supervision import cancel_timers
from fewface.pipeline.workflow import Workflow, exit_on_error

# `workflow` is Snakemake's object. `flow` is fewface's, which holds the plan that the rules look jobs up in.
flow = Workflow(is_main=workflow.is_main_process)
if workflow.is_main_process:
    with exit_on_error():
        flow.start(
            params_path(
                config,
                workflow.config_settings.config,
                workflow.config_settings.configfiles,
                Path(workflow.main_snakefile),
            )
        )
    if not (workflow.output_settings.verbose or workflow.output_settings.dryrun):
        shorten_terminal_output(logger, flow.label)


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/features.smk"
include: "rules/precompute.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"
include: "rules/dvc.smk"


allow_several_handlers()


onstart:
    flow.stop_jobs_on_signals()
    flow.forget(forced_jobs(), jobs_to_run())
    if workflow.local_exec:
        flow.start_fork_server_for(len(jobs_to_run()))
    else:
        with exit_on_error():
            require_shell_safe_folder()


onsuccess:
    cancel_timers()


onerror:
    flow.after_failure(report_wanted=any(job.rule.name == "publish" for job in workflow.dag.jobs))


rule all:
    """Mirror the report to MLflow and print its summary. The rule has no output, so it always runs."""
    default_target: True
    input:
        rules.publish.output,
        report=REPORT_MANIFEST,
    log:
        log_of_rule("all"),
    localrule: True
    params:
        file=flow.index.params,
        folder=lambda _: REPORT_FOLDER,
    shell:
        run_module("publishing.summary", "{input.report:q} {params.file:q} {params.folder:q}")

# The functions that all rules share. A job's only wildcard is its key, a hash of all that its result depends
# on. The planner has saved the job's spec under that key, and these functions look things up in it.
from fewface.pipeline.specs import SPECS
from fewface.pipeline.cache.store import KEY_PATTERN

RUN_STEP = flow.command("execution.worker") + " {output:q} {log:q} {threads}"


wildcard_constraints:
    key=KEY_PATTERN,


def output_of(step):
    """Return the path of the manifest of work/<step>/<key>/, which a job writes last."""
    return str(flow.store.manifest(step + "/{key}"))


def log_of(step):
    return str(flow.store.log_file(step + "/{key}"))


def ancient_manifests(outputs):
    """Return the outputs' manifests, marked so that their age is ignored: one that exists is up to date."""
    return [ancient(manifest) for manifest in flow.manifests(outputs)]


def upstream(field):
    """Return an input function that gives the outputs which one field of the job's spec names."""
    return lambda wildcards: ancient_manifests(flow.job(wildcards.key).spec.upstream_outputs(field))


def memory(wildcards):
    return flow.job(wildcards.key).mem_mb


def gpus(wildcards):
    return flow.job(wildcards.key).gpu or None


def minutes(default):
    """Return a function that gives the job's runtime from the params file, or else `default`."""
    return lambda wildcards: flow.job(wildcards.key).runtime or default


def cores(wildcards):
    """Return the cores to reserve for a job. Reserving all of them makes it run alone.

    A timed job runs alone. So does a local job that needs a GPU, unless `--resources gpu=N` shares them out.
    """
    job = flow.job(wildcards.key)
    unshared_gpu = job.gpu and workflow.local_exec and "gpu" not in workflow.resource_settings.resources
    return workflow.cores if job.exclusive or unshared_gpu else job.threads


def report_input(_):
    """Return the input of rule `all`, after applying what depends on Snakemake's options.

    Snakemake calls this before any other input function, and only once it knows its options.
    """
    if workflow.execution_settings:
        workflow.execution_settings.keep_going = True  # One method's failure must not stop the others.
    if not workflow.local_exec:
        with exit_on_error():
            require_shell_safe_folder()
    elif workflow.scheduling_settings:
        # This limit protects a cluster's queue, and its timer would delay the end of a local run by a second.
        workflow.scheduling_settings.max_jobs_per_timespan = None
    forced_rules = SPECS if workflow.dag_settings.forceall else workflow.dag_settings.forcerun
    flow.force(forced_rules, workflow.dryrun)
    return ancient_manifests([flow.plan.report])

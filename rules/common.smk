# A job is named by its key, a hash of all that its result depends on. The plan has written its spec, and
# these functions look things up in it.
from fewface.pipeline.specs import SPECS
from fewface.pipeline.cache.store import KEY_PATTERN

RUN_STEP = flow.command("execution.worker") + " {output:q} {log:q} {threads}"


wildcard_constraints:
    key=KEY_PATTERN,


def output_of(step):
    """The manifest of work/<step>/<key>/, which a job writes last."""
    return str(flow.store.manifest(step + "/{key}"))


def log_of(step):
    return str(flow.store.log(step + "/{key}"))


def upstream(name):
    """The outputs that a field of the spec names. One that exists is right, whatever its age."""
    return lambda wildcards: list(map(ancient, flow.manifests(flow.job(wildcards.key).spec.outputs(name))))


def memory(wildcards):
    return flow.job(wildcards.key).mem_mb


def gpus(wildcards):
    return flow.job(wildcards.key).gpu or None


def minutes(default):
    return lambda wildcards: flow.job(wildcards.key).runtime or default


def cores(wildcards):
    """A timed job takes all the cores, to run alone. So does one for a GPU, unless something shares GPUs out."""
    job = flow.job(wildcards.key)
    unshared_gpu = job.gpu and workflow.local_exec and "gpu" not in workflow.resource_settings.resources
    return workflow.cores if job.alone or unshared_gpu else job.threads


def the_report(_):
    """The input of rule `all`. Snakemake asks for it first, once its own options are known."""
    if workflow.execution_settings:
        workflow.execution_settings.keep_going = True  # one method's failure does not stop the others
    if not workflow.local_exec:
        with exiting():
            require_plain_folder()
    elif workflow.scheduling_settings:  # the limit is for queues, and its timer delays the end by a second
        workflow.scheduling_settings.max_jobs_per_timespan = None
    asked = workflow.dag_settings
    flow.force(SPECS if asked.forceall else asked.forcerun, workflow.dryrun)
    return list(map(ancient, flow.manifests([flow.plan.report])))

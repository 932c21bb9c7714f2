# The functions that all rules share. A job's output is named by its wildcards: what it is for, such as the
# dataset and the method, and its key, a hash of all that its result depends on. The planner has made a spec
# for each output, and these functions look things up in it.
from fewface.pipeline.cache.store import JOB_KEY_PATTERN
from fewface.pipeline.publishing.report_folder import MAIN_FILES, SUBFOLDERS, is_users_file
from fewface.pipeline.specs import SPECS


def run_module(module, arguments=""):
    """Return the command that runs a module of `fewface.pipeline` with the Python that runs Snakemake."""
    return f'"$FEWFACE_PYTHON" -P -m fewface.pipeline.{module} {arguments}'


RUN_STEP = run_module("execution.worker", "{output.manifest:q} {log:q} {threads}")
REPORT_FOLDER = flow.index.report_folder
REPORT_MANIFEST = str(flow.store.manifest(flow.index.report))


def step_outputs(step, **wildcards):
    """Return the manifests of a step's jobs, or of those with the given names, as the input of your own rule.

    The job's files lie beside its manifest.
    """
    with exit_on_error():
        return flow.manifests(flow.index.find(step, **wildcards))


def pattern_of(step):
    """Return the name of a step's outputs with wildcards, as in distances/{dataset}/{protocol}/{input}-{key}."""
    names = [f"{{{name},[^/]+}}" for name in SPECS[step].wildcards]
    return f"{Path(step, *names)}-{{key,{JOB_KEY_PATTERN}}}"


def output_of(step):
    """Return the path of a job's manifest, which it writes last."""
    return str(flow.store.manifest(pattern_of(step)))


def log_of(step):
    return str(flow.store.log_file(pattern_of(step)))


def log_of_rule(name):
    """Return the log of a rule that is no step, and prints to the terminal."""
    return str(flow.store.rule_log_file(name))


def planned_job(wildcards):
    with exit_on_error():
        return flow.job(wildcards.key)


def upstream(field):
    """Return an input function that gives the outputs which one field of the job's spec names."""
    return lambda wildcards: flow.manifests(planned_job(wildcards).spec.upstream_outputs(field))


def memory(wildcards):
    return planned_job(wildcards).mem_mb


def gpus(wildcards):
    return planned_job(wildcards).gpu or None


def minutes(default):
    """Return a function that gives the job's runtime from the params file, or else `default`."""
    return lambda wildcards: planned_job(wildcards).runtime or default


def cores(wildcards):
    """Return the cores to reserve for a job. Reserving all of them makes it run alone.

    A timed job runs alone. So does a local job that needs a GPU, unless `--resources gpu=N` shares them out.
    """
    job = planned_job(wildcards)
    unshared_gpu = job.gpu and workflow.local_exec and "gpu" not in workflow.resource_settings.resources
    return workflow.cores if job.exclusive or unshared_gpu else job.threads


def jobs_to_run():
    """Return the key of each of fewface's jobs that Snakemake is about to run."""
    return {job.wildcards.key for job in workflow.dag.needrun_jobs() if job.rule.name in SPECS}


def forced_jobs():
    """Return the key of each of fewface's jobs that `--forceall`, `--forcerun` or `--force` names."""
    settings = workflow.dag_settings
    forced = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
    return {
        job.wildcards.key
        for job in workflow.dag.jobs
        if job.rule.name in SPECS and (settings.forceall or forced & {job.rule.name, *map(str, job.output)})
    }


def allow_several_handlers():
    """Make `onstart`, `onsuccess` and `onerror` add a handler, so that a user's does not replace fewface's."""
    for event in ("onstart", "onsuccess", "onerror"):
        handlers = []
        getattr(workflow, event)(lambda log, handlers=handlers: [handler(log) for handler in handlers])
        setattr(workflow, event, handlers.append)


def report_as_input(wildcards):
    """Return the input of rule `published_file`. For a file of the user's, it is one that cannot be made."""
    path = f"{REPORT_FOLDER}/{wildcards.report_file}"
    is_made_by_user = any(item.is_producer(path) for item in workflow.rules if item.name != "published_file")
    if is_made_by_user or is_users_file(Path(REPORT_FOLDER), wildcards.report_file):
        return f"{REPORT_FOLDER}/.not-written-by-fewface"
    return f"{REPORT_FOLDER}/results.csv"


def report_category(wildcards):
    return "Plots" if wildcards.get("plot") else "Tables"


def report_labels(wildcards):
    return {"name": wildcards.get("plot") or wildcards.table}

# A job's key is a hash of all that its result depends on, so an output that exists is right, whatever its age.
from fewface.pipeline.store import KEY_PATTERN

SPEC = str(flow.store.spec("{key}"))
RUN = flow.command("worker") + " {params.spec:q} {log:q} {threads}"


wildcard_constraints:
    key=KEY_PATTERN,


def upstream(wildcards):
    return [ancient(path) for path in flow.inputs(wildcards.key)]


def memory(wildcards):
    return flow.job(wildcards.key).mem_mb

rule fetch:
    """Fix a dataset's list of photos, and copy a built-in set's usable files."""
    output:
        output_of("fetch"),
    log:
        log_of("fetch"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule find:
    """Decode one shard of a large set's photos, and find and align their faces."""
    input:
        photos=upstream("photos"),
    output:
        output_of("find"),
    log:
        log_of("find"),
    resources:
        mem_mb=memory,
        runtime=120,
    shell:
        RUN_STEP


rule crop:
    """Find the faces that no shard has, decide the set's framing, and put its faces into one array."""
    input:
        photos=upstream("photos"),
        shards=upstream("shards"),
        after=upstream("after"),
    output:
        output_of("crop"),
    log:
        log_of("crop"),
    threads: 4
    resources:
        mem_mb=memory,
        runtime=240,
    shell:
        RUN_STEP


rule occlude:
    """Cover part of each face, for the probes of an occlusion test."""
    input:
        faces=upstream("faces"),
    output:
        output_of("occlude"),
    log:
        log_of("occlude"),
    resources:
        mem_mb=memory,
        runtime=240,
    shell:
        RUN_STEP


rule split:
    """Choose the gallery, the probes and the strangers of every repeat."""
    input:
        photos=upstream("photos"),
        faces=upstream("faces"),
        distractors=upstream("distractors"),
        generic=upstream("generic"),
    output:
        output_of("split"),
    log:
        log_of("split"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule pair:
    """Choose the pairs to verify, and the cohort that each is scored with."""
    input:
        photos=upstream("photos"),
        faces=upstream("faces"),
    output:
        output_of("pair"),
    log:
        log_of("pair"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule data:
    """DVC's data stage: put the built-in sets in use into data/snapshots/."""
    localrule: True
    input:
        datasets=ancient(flow.manifests(flow.plan.snapshots)),
    shell:
        flow.command("publishing.snapshots") + " {input.datasets:q}"

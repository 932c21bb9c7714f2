rule fetch:
    """Store a dataset's listing and, for a built-in dataset, a snapshot of its usable files."""
    output:
        manifest=output_of("fetch"),
    log:
        log_of("fetch"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule find:
    """Decode one shard of a large dataset's photos, and detect and align their faces."""
    input:
        photos=upstream("photos"),
    output:
        manifest=output_of("find"),
    log:
        log_of("find"),
    resources:
        mem_mb=memory,
        runtime=120,
    shell:
        RUN_STEP


rule crop:
    """Preprocess the photos that no shard has, choose whether to align them, and stack the faces."""
    input:
        photos=upstream("photos"),
        shards=upstream("shards"),
        after=upstream("after"),
    output:
        manifest=output_of("crop"),
    log:
        log_of("crop"),
    threads: 4
    resources:
        mem_mb=memory,
        runtime=240,
    shell:
        RUN_STEP


rule occlude:
    """Hide part of each face behind an occluder, for the probes of an occlusion test."""
    input:
        faces=upstream("faces"),
    output:
        manifest=output_of("occlude"),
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
        occluded=upstream("occluded"),
        distractors=upstream("distractors"),
        generic=upstream("generic"),
    output:
        manifest=output_of("split"),
    log:
        log_of("split"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule pair:
    """Choose the pairs to verify, and the background gallery in which each is scored."""
    input:
        photos=upstream("photos"),
        faces=upstream("faces"),
    output:
        manifest=output_of("pair"),
    log:
        log_of("pair"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP

rule embed:
    """Run a face model, or a user's function, on one shard of a large dataset's faces."""
    input:
        faces=upstream("faces"),
    output:
        manifest=output_of("embed"),
    log:
        log_of("embed"),
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes(120),
        gpu=gpus,
    shell:
        RUN_STEP


rule features:
    """Turn each face into a feature vector: pixels, patches, HOG, an embedding or a user's own."""
    input:
        faces=upstream("faces"),
        shards=upstream("shards"),
    output:
        manifest=output_of("features"),
    log:
        log_of("features"),
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes(240),
        gpu=gpus,
    shell:
        RUN_STEP


rule join:
    """Concatenate the feature vectors of several inputs, for a fusion."""
    input:
        parts=upstream("parts"),
    output:
        manifest=output_of("join"),
    log:
        log_of("join"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule check_labels:
    """Look for photos under the wrong name, and for people under two names."""
    input:
        photos=upstream("photos"),
        faces=upstream("faces"),
        features=upstream("features"),
    output:
        manifest=output_of("check_labels"),
    log:
        log_of("check_labels"),
    resources:
        mem_mb=memory,
        runtime=60,
    shell:
        RUN_STEP


rule virtual:
    """Add mirrored and blended virtual samples to each gallery, and compute its feature vectors."""
    input:
        faces=upstream("faces"),
        split=upstream("split"),
        distractors=upstream("distractors"),
    output:
        manifest=output_of("virtual"),
    log:
        log_of("virtual"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP

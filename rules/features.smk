rule embed:
    """Run a face network, or the user's function, on one shard of a large set's faces."""
    input:
        faces=upstream("faces"),
    output:
        output_of("embed"),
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
    """Resize each face and turn it into a row: pixels, patches, HOG, an embedding or the user's own."""
    input:
        faces=upstream("faces"),
        shards=upstream("shards"),
    output:
        output_of("features"),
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
    """Put the rows of several inputs side by side, for a method that joins others."""
    input:
        parts=upstream("parts"),
    output:
        output_of("join"),
    log:
        log_of("join"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule check_labels:
    """Look for photos under the wrong name, and for people under two."""
    input:
        photos=upstream("photos"),
        faces=upstream("faces"),
        rows=upstream("rows"),
    output:
        output_of("check_labels"),
    log:
        log_of("check_labels"),
    resources:
        mem_mb=memory,
        runtime=60,
    shell:
        RUN_STEP


rule virtual:
    """Add symmetric and blended samples to each gallery, and make their rows."""
    input:
        faces=upstream("faces"),
        split=upstream("split"),
        distractors=upstream("distractors"),
    output:
        output_of("virtual"),
    log:
        log_of("virtual"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP

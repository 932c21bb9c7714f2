rule evaluate:
    """Fit a method on each gallery and identify the probes, at some or all of its grid points."""
    input:
        split=upstream("split"),
        rows=upstream("rows"),
        virtual=upstream("virtual"),
        probes=upstream("probes"),
        precomputed=upstream("precomputed"),
    output:
        output_of("evaluate"),
    log:
        log_of("evaluate"),
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes(720),
        gpu=gpus,
    shell:
        RUN_STEP

rule evaluate:
    """Fit a method on each gallery and identify the probes, at some or all of its grid points."""
    input:
        split=upstream("split"),
        features=upstream("features"),
        virtual=upstream("virtual"),
        distractors=upstream("distractors"),
        generic=upstream("generic"),
        probes=upstream("probes"),
        precomputed=upstream("precomputed"),
    output:
        manifest=output_of("evaluate"),
    log:
        log_of("evaluate"),
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes(720),
        gpu=gpus,
    shell:
        RUN_STEP


rule deploy:
    """Enroll galleries with a method's selected setting, and measure them at their own thresholds."""
    input:
        split=upstream("split"),
        photos=upstream("photos"),
        faces=upstream("faces"),
        samples=upstream("samples"),
        results=upstream("results"),
    output:
        manifest=output_of("deploy"),
    log:
        log_of("deploy"),
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes(720),
        gpu=gpus,
    shell:
        RUN_STEP


rule verify:
    """Score each pair with a method, at some or all of its grid points."""
    input:
        pairs=upstream("split"),
        features=upstream("features"),
        faces=upstream("faces"),
        probes=upstream("probes"),
    output:
        manifest=output_of("verify"),
    log:
        log_of("verify"),
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes(720),
        gpu=gpus,
    shell:
        RUN_STEP

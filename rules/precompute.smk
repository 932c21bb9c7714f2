rule distances:
    """Compute each gallery's distance matrix, once for all of D-ML-ANN's and DEM's settings."""
    input:
        split=upstream("split"),
        features=upstream("features"),
        virtual=upstream("virtual"),
        distractors=upstream("distractors"),
    output:
        manifest=output_of("distances"),
    log:
        log_of("distances"),
    resources:
        mem_mb=memory,
        runtime=240,
    shell:
        RUN_STEP


rule clusters:
    """Cluster each gallery, once for each number of clusters that D-ML-ANN is given."""
    input:
        split=upstream("split"),
        features=upstream("features"),
        virtual=upstream("virtual"),
        distractors=upstream("distractors"),
    output:
        manifest=output_of("clusters"),
    log:
        log_of("clusters"),
    resources:
        mem_mb=memory,
        runtime=240,
    shell:
        RUN_STEP

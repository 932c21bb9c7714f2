rule report:
    """Derive every table, plot and page from the per-probe results."""
    input:
        faces=upstream("faces"),
        label_checks=upstream("label_checks"),
        splits=upstream("splits"),
        results=upstream("results"),
    output:
        output_of("report"),
    log:
        log_of("report"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule fingerprint:
    """Write the digests by which DVC sees a change to data, code or libraries."""
    localrule: True
    params:
        **flow.fingerprints(),
    shell:
        "mkdir -p reports/fingerprints && cd reports/fingerprints && "
        "echo {params.data} > data && echo {params.evaluate} > evaluate"

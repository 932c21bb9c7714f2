# The rules that the stages of dvc.yaml call. They have no output, so they run whenever DVC asks.
rule fingerprint:
    """Write the digests by which DVC sees a change, and record the version of the data that DVC tracks."""
    log:
        log_of_rule("fingerprint"),
    localrule: True
    params:
        arguments=lambda _: [REPORT_MANIFEST, REPORT_FOLDER, *flow.fingerprints(), *flow.dvc_files()],
    shell:
        run_module("publishing.fingerprint", "{params.arguments:q}")


rule data:
    """Copy the built-in datasets in use to data/snapshots/."""
    input:
        datasets=flow.manifests(flow.index.builtin_fetches),
    log:
        log_of_rule("data"),
    localrule: True
    shell:
        run_module("publishing.snapshots", "{input.datasets:q}")


rule archive:
    """Pack the results, without any face or name, into data/results.zip."""
    input:
        REPORT_MANIFEST,
    log:
        log_of_rule("archive"),
    localrule: True
    shell:
        run_module("publishing.archive")

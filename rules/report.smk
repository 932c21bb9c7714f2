rule report:
    """Derive every table, plot and page from the per-probe results."""
    input:
        faces=upstream("faces"),
        label_checks=upstream("label_checks"),
        splits=upstream("splits"),
        results=upstream("results"),
    output:
        manifest=output_of("report"),
        files=report(
            directory(flow.store.root / pattern_of("report") / "files"),
            patterns=["plots/{plot}.png", "tables/{table}.csv"],
            caption="captions/result.rst",
            category=report_category,
            labels=report_labels,
        ),
    log:
        log_of("report"),
    resources:
        mem_mb=memory,
        runtime=30,
    shell:
        RUN_STEP


rule publish:
    """Copy the report to reports/. The planner renews the stamp whenever the files there are not this run's."""
    input:
        report=REPORT_MANIFEST,
        stamp=flow.publish_stamp,
    output:
        report(
            f"{REPORT_FOLDER}/report.html",
            caption="captions/page.rst",
            category="Findings",
            labels={"name": "fewface's report"},
        ),
        [f"{REPORT_FOLDER}/{name}" for name in MAIN_FILES if name != "report.html"],
    log:
        log_of_rule("publish"),
    localrule: True
    params:
        file=flow.index.params,
        folder=lambda _: REPORT_FOLDER,
    shell:
        run_module("publishing.publish", "{input.report:q} {params.file:q} {params.folder:q}")


rule published_file:
    """Let a rule depend on a table or plot. Their names follow from the results, so `publish` cannot list them."""
    input:
        report_as_input,
    output:
        f"{REPORT_FOLDER}/{{report_file}}",
    log:
        log_of_rule("published_file/{report_file}"),
    wildcard_constraints:
        report_file=rf"provenance\.json|({'|'.join(SUBFOLDERS)})/[^/]+",
    localrule: True
    params:
        files=str(Path(REPORT_MANIFEST).with_name("files")),
    shell:
        "cp {params.files:q}/{wildcards.report_file:q} {output:q}"

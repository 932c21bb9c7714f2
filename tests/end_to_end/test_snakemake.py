"""One project's life in the hands of someone who knows Snakemake, in order."""

import json
import re
import zipfile

import numpy as np
import pytest

from support import CNR, SEARCH, results, sh, steps_run, write_code, write_params, write_photos

USER_RULES = """
LABEL = "first"

onstart:
    print("The user's handler ran.")

rule count:
    input: "reports/results.csv"
    output: "count.txt"
    params: label=LABEL
    run:
        Path(output[0]).write_text(f"{params.label} {len(Path(input[0]).read_text().splitlines()) - 1}")

rule ranking:
    input: "reports/tables/mine-one-photo-ranking.md", "reports/tables/notes.md", "reports/plots/a.txt"
    output: "ranking.txt"
    shell: "cat {input} > {output}"

rule drawing:
    output: "reports/plots/{name}.txt"
    shell: "echo drawn > {output}"

rule matrix:
    input: step_outputs("distances", dataset="mine", input="hog")
    output: "matrix.txt"
    run:
        import numpy
        Path(output[0]).write_text(str(numpy.load(Path(input[0]).with_name("0.npy")).shape))
"""
LOGGER = """
    from snakemake_interface_logger_plugins.base import LogHandlerBase

    class LogHandler(LogHandlerBase):
        writes_to_stream = writes_to_file = has_filter = has_formatter = needs_rulegraph = False

        def emit(self, record):
            with open("events.txt", "a") as file:
                print(getattr(record, "event", None), getattr(record, "rule_name", ""), file=file)
"""


def with_ridge(folder, *values):
    search = SEARCH | {"params": {"n_clusters": 2}}
    write_params(folder, methods={"cnr": CNR | {"grid": {"ridge": list(values)}}, "search": search})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = write_photos(tmp_path_factory.mktemp("snakemake") / "photos").parent
    sh(folder, "fewface init")
    with (folder / "Snakefile").open("a") as file:
        file.write(USER_RULES)
    with_ridge(folder, 0.01, 1)
    return folder


def test_the_graph_and_the_dry_run_name_the_work(project):
    graph = sh(project, "snakemake --dag")
    for label in ("dataset: mine", "protocol: one-photo", "input: patches", "method: cnr", "input: hog.k-2"):
        assert label in graph
    for command in ("snakemake -n", "snakemake --summary"):
        output = sh(project, command)
        assert re.search(r"work/evaluate/mine/one-photo/patches/cnr-\w{12}/", output)
        assert "run `dvc add photos` or list them in .gitignore" in output


def test_one_step_can_be_built_found_by_name_and_loaded(project):
    output = sh(project, "snakemake --cores 2 matrix.txt")
    assert steps_run(output) == ["crop", "distances", "features", "fetch", "matrix", "split"]
    assert (project / "matrix.txt").read_text() == "(6, 6)"
    assert steps_run(sh(project, "snakemake --cores 2 --until clusters")) == ["clusters"]
    (clusters,) = project.glob("work/clusters/mine/one-photo/hog.k-2-*/0.npy")
    assert sorted(set(np.load(clusters))) == [0, 1]
    unknown = sh(project, f"snakemake -n work/distances/mine/one-photo/hog-{'0' * 12}/done.json", fails=True)
    assert "lists the current outputs" in unknown


def test_a_users_rules_read_current_results_and_keep_their_triggers(project):
    (project / "reports/tables").mkdir(parents=True)
    (project / "reports/tables/notes.md").write_text("my notes\n")
    plugin = project / "plugins/snakemake_logger_plugin_events"
    plugin.mkdir(parents=True)
    write_code(plugin, __init__=LOGGER)
    command = "snakemake --cores 2 count.txt ranking.txt"
    sh(project, f"{command} --logger events", PYTHONPATH=str(plugin.parent))
    events = (project / "events.txt").read_text().splitlines()
    assert events.count("job_info evaluate") == 2
    assert events.count("job_finished ") == sum(event.startswith("job_info") for event in events)
    assert (project / "count.txt").read_text() == "first 4"
    first_ranking = (project / "ranking.txt").read_text()
    assert re.search("cnr.*my notes.*drawn", first_ranking, re.DOTALL)
    assert "Nothing to be done" in sh(project, command)

    with_ridge(project, 1e6)
    sh(project, command)
    assert (project / "count.txt").read_text() == "first 3"
    assert (project / "ranking.txt").read_text() != first_ranking
    with_ridge(project, 0.01, 1)  # This report is in the cache, and older than the published one.
    sh(project, f"{command} --rerun-triggers mtime")
    assert (project / "count.txt").read_text() == "first 4"
    assert (project / "ranking.txt").read_text() == first_ranking

    (project / "Snakefile").write_text((project / "Snakefile").read_text().replace('"first"', '"second"'))
    assert steps_run(sh(project, command)) == ["count"]
    assert (project / "count.txt").read_text() == "second 4"


def test_snakemakes_report_has_the_plots_and_tables_with_their_captions(project):
    assert "Missing metadata" not in sh(project, "snakemake --report report.zip")
    with zipfile.ZipFile(project / "report.zip") as archive:
        names = [name.rpartition("/")[2] for name in archive.namelist()]
        page = archive.read("report/report.html").decode()
    assert {"mine-one-photo-cmc.png", "mine-one-photo-ranking.csv"} <= set(names)
    assert "faces.html" not in names
    assert "The share of probes whose person is among the k best matches" in page


def test_forcing_a_rule_computes_its_results_again_beside_a_users_handler(project):
    before = {row["method"]: row["fit_seconds"] for row in results(project)}
    output = sh(project, "snakemake --cores 2 --forcerun distances")
    assert "The user's handler ran." in output
    assert steps_run(output) == ["distances", "evaluate", "report"]
    after = {row["method"]: row["fit_seconds"] for row in results(project)}
    assert (after["cnr"] == before["cnr"], after["search"] == before["search"]) == (True, False)


def test_renaming_computes_no_result_again(project):
    params = project / "params.yaml"
    params.write_text(params.read_text().replace("  cnr:", "  'Zoë''s {cnr}':"))
    assert "0 to compute" in sh(project, "snakemake --cores 2")
    assert list(project.glob("work/evaluate/mine/one-photo/patches/Zoë_s_cnr-*/done.json"))
    assert (
        "Zoë's {cnr}"
        in json.loads((project / "reports/metrics.json").read_text())["mine"]["one-photo"]["gallery_1"]
    )

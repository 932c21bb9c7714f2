"""Verification and growing galleries from a params file to the report, and score files out and in."""

import csv
import gzip
import json
import shutil
from contextlib import chdir

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from pyeer import eer_stats

from fewface import CosineClassifier
from fewface.cli import main
from fewface.errors import InputError
from fewface.pipeline.plan import case_jobs
from fewface.pipeline.tracking.outcome import ReportOutcome
from fewface.reporting.plots.style import Plot

from support import CNR, plan_of, results, run_here, sh, write_code, write_params, write_photos

PEOPLE = ["=Zebedee", *(f"Zebedee{n}" for n in range(15))]
METHODS = {
    "cnr": CNR | {"grid": {"ridge": [0.01, 0.1, 1], "locality": [0, 1]}},
    "cosine": {"estimator": "fewface.CosineClassifier"},
    "search": {"estimator": "fewface.DEMClassifier", "input": "hog"},
}
GROWING = {"gallery_people": [4, 20], "distractors": "others", "probe_size": 2, "methods": ["cnr", "cosine"]}
DETECTOR = "def detect(rgb): return [] if rgb.std() < 1 else [(0, 0, 32, 32)]"


@pytest.fixture(scope="module", autouse=True)
def _no_drawing():
    """Plots take most of a report's time, and tests/reporting draws them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_png", "_pdf"):
            patch.setattr(Plot, name, lambda _: b"")
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run in a repository. One photo shows no face."""
    folder = tmp_path_factory.mktemp("scores")
    write_photos(folder / "photos", PEOPLE, each=5)
    write_photos(folder / "others", [f"Zebedee-other{n}" for n in range(6)], each=1, seed=1)
    Image.new("L", (32, 32)).save(folder / "photos/Zebedee0/4.png")
    rows = (f"photos/{p}/{n}.png,{p},age:{i % 2}" for i, p in enumerate(PEOPLE) for n in range(5))
    (folder / "list.csv").write_text("\n".join(["path,person,tags", *rows]))
    write_code(folder, finder=DETECTOR)
    datasets = {"mine": {"source": "list.csv", "detector": "finder.py:detect"}, "others": {"crop": "none"}}
    write_params(
        folder, datasets=datasets, protocols={"v": {"pairs": "all"}, "grow": GROWING}, methods=METHODS
    )
    sh(folder, "git init -q")
    run_here(folder)
    fewface(folder, "export")
    return folder


def fewface(folder, *arguments, fails=False):
    with chdir(folder):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(done.exit_code) == fails, done.output
    return " ".join(done.output.split())


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def compared(run, out, *arguments):
    output = " ".join(fewface(run, "compare", *arguments, "--out", out).split())
    return output, {row["method"]: row for row in rows_of(out / "verification.csv") if row["subset"] == "all"}


def rewrite(source, target, change):
    rows = change(rows_of(source))
    with target.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return target


def test_a_run_reports_every_grid_point_and_group_and_is_tracked(run):
    rows = rows_of(run / "reports/verification.csv")
    assert list(rows[0])[:8] == [
        "dataset",
        "protocol",
        "subset",
        "method",
        "params",
        "accuracy",
        "eer",
        "auc",
    ]
    assert [row["subset"] for row in rows] == ["all", "age:0", "age:1"] * 7
    assert [rows[0][name] for name in ("n_genuine", "n_impostor", "n_no_face")] == ["160", "3000", "79"]
    assert all(0.6 < float(row["auc"]) < 1 and float(row["eer"]) >= 4 / 160 for row in rows[::3])
    assert [float(row["no_face"]) for row in rows[:3]] == [1 / 80, 0, 1 / 40]
    assert "search on v: not run" in (run / "reports/report.html").read_text("utf-8")
    execution = ReportOutcome.load(run / "work" / plan_of(run).report).execution
    tracked = {child.params["method"]: child for child in execution.children if "task" in child.params}
    assert tracked["cosine"].metrics["eer"] == float(rows[-3]["eer"])
    assert len(tracked["cnr"].children) == 6
    assert "zebedee" not in execution.model_dump_json().lower()


def test_exporting_and_comparing_gives_the_figures_of_the_run(run, tmp_path):
    compared(run, tmp_path, "scores/mine-v")
    metrics = [json.loads((folder / "metrics.json").read_text()) for folder in (run / "reports", tmp_path)]
    assert metrics[0]["mine"]["v"] == metrics[1]["score files"]["pairs"]
    for table in ("true-accepts", "groups", "group-gaps", "paired-tests"):
        reported = rows_of(run / f"reports/tables/mine-v-{table}.csv")
        assert reported == rows_of(tmp_path / f"tables/score-files-pairs-{table}.csv")
    assert not [path for path in tmp_path.rglob("*.*") if b"zebedee" in path.read_bytes().lower()]


def test_pyeer_reads_the_lists_to_the_same_figures(run, tmp_path):
    lists = [run / f"scores/mine-v/cosine-{kind}.txt" for kind in ("genuine", "impostor")]
    reported = rows_of(run / "reports/verification.csv")[-3]
    _, fmr, fnmr = eer_stats.calculate_roc(*map(np.loadtxt, lists))
    assert eer_stats.get_eer_values(fmr, fnmr)[3] == pytest.approx(float(reported["eer"]), abs=1 / 160)
    output, by_method = compared(run, tmp_path, *lists)
    assert [by_method["cosine"][name] for name in ("eer", "auc")] == [reported["eer"], reported["auc"]]
    assert "name no people" in output
    both = sorted((run / "scores/mine-v").glob("*.txt"))
    assert "No paired test" in compared(run, tmp_path, *both)[0]
    assert "corrected p" in compared(run, tmp_path, *both, "--same-order")[0]
    assert "needs a list of impostor scores" in fewface(run, "compare", lists[0], fails=True)


def test_identification_is_exported_with_its_distractors_and_its_rank_1(run, tmp_path):
    metrics = json.loads((run / "reports/metrics.json").read_text())["mine"]
    for n_people in (4, 20):
        _, by_method = compared(run, tmp_path, f"scores/mine-grow-{n_people}-people-gallery-1")
        for method, figures in metrics[f"grow/{n_people}-people"]["gallery_1"].items():
            assert float(by_method[method]["rank_1"]) == figures["accuracy"]
    rows = rows_of(run / "scores/mine-grow-20-people-gallery-1/cnr.csv")
    assert len(rows) == 16 * 2 * 20
    assert sum("other" in row["bio_ref_subject_id"] for row in rows) == 16 * 2 * 4
    assert {row["protocol"] for row in results(run)} == {"grow/4-people", "grow/20-people"}
    assert len(rows_of(run / "reports/figures/mine-grow-growth-rank-1.csv")) == 4


def test_shuffled_distances_and_a_part_of_the_pairs_are_still_paired(run, tmp_path):
    source = run / "scores/mine-v/cosine.csv"

    def far(rows):
        return [row | {"score": 1 - float(row["score"])} for row in reversed(rows)]

    files = (
        rewrite(source, tmp_path / "far.csv", far),
        rewrite(source, tmp_path / "part.csv", lambda rows: rows[::2]),
    )
    output, by_method = compared(run, tmp_path / "out", source, *files)
    assert "Read as distances, and negated so that higher is more alike: far." in output
    assert [by_method["far"][name] == by_method["cosine"][name] for name in ("accuracy", "eer", "auc")] == [
        True
    ] * 3
    tests = rows_of(tmp_path / "out/tables/score-files-pairs-paired-tests.csv")
    assert sorted((row["shared pairs"], row["AUC p-value"]) for row in tests) == [
        *[("1,580", "1.000")] * 2,
        ("3,160", "1.000"),
    ]
    assert float(compared(run, tmp_path / "out", files[0], "--similarities")[1]["far"]["auc"]) < 0.5


def test_bobs_own_columns_are_enough_and_any_other_makes_groups(run, tmp_path):
    def bare(rows):
        names = "probe_template_id", "probe_key", "probe_subject_id", "bio_ref_subject_id", "score"
        return [{name: row[name] for name in names} | {"probe_camera": row["probe_key"][-5]} for row in rows]

    source = run / "scores/mine-v/cosine.csv"
    output, by_method = compared(
        run, tmp_path, source, rewrite(source, tmp_path / "bob.csv", bare), "--by", "camera"
    )
    assert by_method["bob"]["eer"] == by_method["cosine"]["eer"]
    assert "3,000 impostor pairs of 16 people" in output
    assert "camera:3" in {row["subset"] for row in rows_of(tmp_path / "verification.csv")}
    assert "No file has a column probe_age" in fewface(run, "compare", source, "--by", "age", fails=True)


def test_spoofs_and_look_alike_names_are_reported_without_naming_anyone(tmp_path):
    rows = [f"Zeb{a},Zeb{b},,{2 * (a == b) + (a + b) / 20}" for a in range(6) for b in range(6)]
    rows += ["Zeb1,ZEB1,,0.1", "Zeb1,Zeb1,print,9", "Zeb2,Zeb2,print,-9"]
    header = "bio_ref_subject_id,probe_subject_id,probe_attack_type,score"
    (tmp_path / "in").mkdir()
    (tmp_path / "in/mine.csv.gz").write_bytes(gzip.compress("\n".join([header, *rows]).encode()))
    output, by_method = compared(tmp_path, tmp_path / "out", "in")
    assert (by_method["mine"]["n_genuine"], float(by_method["mine"]["eer"])) == ("6", 0)
    assert "'ZEB1' = 'Zeb1'" in output
    page = (tmp_path / "out/report.html").read_text("utf-8")
    for text in (output, page):
        assert all(part in text for part in ("2 spoofs are neither", "accepts 1 of them", "names look alike"))
    assert "zeb1" not in page.lower()


def test_scores_stay_out_of_git_and_of_formulas_and_no_report_is_replaced(run):
    assert "scores" not in sh(run, "git status --short")
    assert "'=Zebedee" in {row["probe_subject_id"] for row in rows_of(run / "scores/mine-v/cnr.csv")}
    assert "would be replaced" in fewface(run, "compare", "scores/mine-v", "--out", "reports", fails=True)
    assert "reports/compare/report.html" in fewface(run, "compare", "scores/mine-v/cnr.csv")


def test_export_chooses_and_says_what_is_missing(run, tmp_path):
    fewface(run, "export", "--out", tmp_path, "--protocol", "v", "--method", "cnr", "--all-points")
    assert len(list(tmp_path.glob("*/*.csv"))) == 7
    assert "Did you mean 'cnr'" in fewface(run, "export", "--method", "crn", fails=True)
    shutil.copy(run / "params.yaml", run / "new.yaml")
    with (run / "new.yaml").open("a") as file:
        file.write("seed: 1\n")
    assert "Run `fewface run new.yaml`" in fewface(run, "export", "new.yaml", fails=True)


def test_a_listed_pairs_score_is_the_methods_own_and_edits_to_the_list_are_seen(tmp_path):
    rows = np.random.default_rng(0).normal(size=(24, 5)).astype(np.float32)
    np.savez(tmp_path / "rows.npz", X=rows, y=np.repeat(np.arange(8), 3))
    cosine = {"estimator": "fewface.CosineClassifier", "input": "vectors"}
    sections = {"datasets": {"mine": {"source": "rows.npz"}}, "methods": {"cosine": cosine}}
    write_params(tmp_path, protocols={"v": {"pairs": "all"}}, **sections)
    run_here(tmp_path)
    names = [record.name for record in next(iter(plan_of(tmp_path).jobs.values())).spec.listing.records]
    write_params(tmp_path, protocols={"v": {"pairs": "pairs.csv"}}, **sections)
    for pairs in ([(0, 1), (3, 9)], [(0, 1), (9, 4), (2, 23)]):
        (tmp_path / "pairs.csv").write_text("".join(f"{names[a]},{names[b]}\n" for a, b in pairs))
        assert run_here(tmp_path) == ["pair", "verify", "report"]
        fewface(tmp_path, "export")
        expected = [CosineClassifier().fit(rows[[a]], [0]).class_scores(rows[[b]])[0, 0] for a, b in pairs]
        exported = [float(row["score"]) for row in rows_of(tmp_path / "scores/mine-v/cosine.csv")]
        assert exported == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ({"pairs": "none.txt"}, r"protocols.p.pairs: on mine, there is no file"),
        ({"pairs": "all", "cohort": 5}, "needs 7 people"),
        ({"pairs": "all", "gallery_size": 2}, "unknown key"),
        ({"pairs": "all"}, "552 scores or more, and the limit is 500"),
        ({"gallery_people": 7}, "only 6 can be enrolled"),
        ({"distractors": "nobody"}, "'nobody' is not defined"),
        ({"probe_size": 4}, "nobody has 4 photos left"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_job(project, monkeypatch, protocol, message):
    monkeypatch.setattr(case_jobs, "MAX_SCORES", 500)
    write_params(project, protocols={"p": protocol})
    with pytest.raises(InputError, match=message):
        plan_of(project)

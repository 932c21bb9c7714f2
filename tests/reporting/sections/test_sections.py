"""The contract of every report section that is found, and what the reports of small studies say."""

import json
import re
import statistics
from dataclasses import replace

import pytest

from fewface.loading import submodule_names
from fewface.reporting import sections
from fewface.reporting.document import Figure, Table, format_number, format_setting, slug
from fewface.reporting.section_registry import find_section_writers
from fewface.reporting.tables.formats import to_markdown
from fewface.reporting.tables.latex import to_latex
from fewface.reporting.terminal import WIDTH, terminal_summary

WRITERS = find_section_writers("fewface.studies")


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.write.__module__.rpartition(".")[2])
def test_a_section_suits_any_study_and_names_nobody(writer, each):
    for section in writer(replace(each.study, paper=writer.paper)):
        texts = [section.title]
        for block in section.blocks:
            if isinstance(block, Table):
                texts += [to_markdown(block), to_latex(block)]
                assert not {"nan", "None", "inf"} & {cell for row in block.cells for cell in row}
            elif isinstance(block, Figure):
                assert block.png.startswith(b"\x89PNG")
            texts.append(block if isinstance(block, str) else block.caption)
            assert isinstance(block, str) or block.name == slug(block.name)
        assert all(texts)
        assert "zebedee" not in " ".join(texts).lower()


def test_a_new_file_is_a_new_section_in_its_place(tmp_path, monkeypatch):
    (tmp_path / "extra.py").write_text(
        "from fewface.reporting.section_registry import section\n"
        "@section(order=13)\ndef extra(study): return []"
    )
    monkeypatch.setattr(sections, "__path__", [*sections.__path__, str(tmp_path)])
    assert [writer.write.__name__ for writer in find_section_writers()][2:5] == [
        "leaders",
        "extra",
        "overview",
    ]


def test_each_paper_has_a_section_that_only_its_reports_get(made):
    papers = {name.removesuffix("_paper") for name in submodule_names("fewface.studies") if "_paper" in name}
    assert {writer.paper for writer in WRITERS} - {None} == papers
    assert not [section for writer in WRITERS if writer.paper for section in writer(made("plain").study)]


def test_only_private_files_name_a_person_or_a_photo(each):
    files = [path for path in each.files.rglob("*") if path.is_file()]
    naming = [path for path in files if b"zebedee" in (path.name.encode() + path.read_bytes()).lower()]
    assert {path.parent for path in naming} == {each.files / "private"}
    assert not [path for path in files if "zebedee" in path.name.lower()]


def test_whole_notes_and_reasons_are_private_and_their_summaries_public(made):
    study, files = made("failed")
    public, private = ((files / name).read_text("utf-8") for name in ("report.html", "private/faces.html"))
    for name in ("Zebedee-alone", "zebedee-same.png", "zebedee-loose.png", "zebedee-0.bmp"):
        assert name in private
        assert name in terminal_summary(study, "").replace("-\n  ", "-")
    assert "cannot open photos/Zebedee3" in private
    data = study.datasets["mine"]
    for text in (
        "broken on mine, 1 result.",
        "only one photo",
        data.alignment_note,
        data.listing.labelled_digest,
    ):
        assert text in public
    assert json.loads((files / "provenance.json").read_text())["data"]["mine"] == data.listing.labelled_digest


def test_with_strangers_every_output_has_the_same_tpir_and_states_its_rate(made):
    study, files = made("strangers")
    metrics = json.loads((files / "metrics.json").read_text())["mine"]["many"]["gallery_1"]
    cnr, mute = made("strangers").rows("tables/mine-many-ranking.csv")
    assert 0 < metrics["cnr"]["accuracy"] < metrics["cnr"]["closed_set_accuracy"]
    columns = {
        "accuracy": "TPIR % at 5% FPIR",
        "strangers_named": "measured FPIR %",
        "closed_set_accuracy": "closed-set accuracy %",
    }
    for key, column in columns.items():
        assert cnr[column] == f"{100 * metrics['cnr'][key]:.1f}"
    tpir = cnr[columns["accuracy"]]
    assert made("strangers").rows("tables/overview-many-1.csv")[0]["mine, TPIR at 5% FPIR"].startswith(tpir)
    first_row = next(line for line in terminal_summary(study, "").splitlines() if line.startswith("cnr "))
    assert first_row.split()[1] == tpir
    assert mute[columns["accuracy"]] == "no confidence score"
    assert "accuracy" not in metrics["mute"]
    for row in made("strangers").rows("results.csv"):
        assert (row["false_positive_rate"], bool(row["closed_set_accuracy"])) == ("0.05", True)
        has_tpir = row["protocol"] == "many" and row["method"] != "mute"
        assert bool(row["accuracy"]) == bool(row["strangers_named"]) == has_tpir


def test_too_few_strangers_give_closed_set_figures_by_that_name(made):
    study = made("strangers").study
    assert "closed-set accuracy %" in made("strangers").rows("tables/mine-few-ranking.csv")[0]
    assert "5% needs 19" in " ".join(terminal_summary(study, "").split())
    assert "identify --closed-set" in " ".join(terminal_summary(made("plain").study, "").split())


def test_the_terminal_summary_fits_its_width(each):
    assert max(map(len, terminal_summary(each.study, "").splitlines())) <= WIDTH


def test_rankings_time_features_and_method_together(made):
    (row,) = (row for row in made("plain").rows("results.csv") if row["method"] == "nn")
    method, features, total = (float(row[name]) for name in ("ms_per_probe", "ms_features", "ms_total"))
    assert features > 0
    assert total == pytest.approx(method + features, abs=1e-5)
    ranking = {row["method"]: row for row in made("plain").rows("tables/mine-p-ranking.csv")}
    assert float(ranking["nn"]["ms per probe"]) == pytest.approx(float(format_number(total)), rel=0.02)


def test_the_cross_validated_settings_stand_apart_from_the_best_on_the_test_set(made):
    sweep = made("plain").study.cases[0].sweeps["cnr"]
    (row,) = (row for row in made("plain").rows("tables/mine-p-settings.csv") if row["method"] == "CNR-λ")
    chosen = re.findall(r" ?([^;]+) \((\d) of 5 folds\)", row["selected by cross-validation"])
    assert {text for text, _ in chosen} == {
        format_setting(sweep.swept[point]) for point in sweep.cross_validated_points
    }
    assert sum(int(n) for _, n in chosen) == 5
    assert row["best setting on the test set"] == format_setting(sweep.swept[sweep.best_test_point])


def test_each_gallery_size_has_its_own_ranking(made):
    for case in made("vectors").study.cases:
        (row,) = made("vectors").rows(f"tables/mine-pi-ranking-{case.gallery_size}.csv")
        assert row["accuracy %"] == f"{100 * case.ranked[0].cross_validated_hits.mean():.1f}"


def test_the_table_by_gallery_size_has_the_mean_and_deviation_over_splits(made):
    (row,) = made("splits").rows("tables/mine-p-by-gallery-size.csv")
    for case, cell in zip(made("splits").study.cases, list(row.values())[1:], strict=True):
        hits = case.ranked[0].cross_validated_hits
        splits = [100 * float(hits[case.probes.repeat == n].mean()) for n in range(3)]
        assert cell == f"{statistics.mean(splits):.1f} ± {statistics.stdev(splits):.1f}"


def test_a_run_on_pairs_alone_has_no_note_on_galleries(made):
    study = made("pairs").study
    assert "gallery" in " ".join(map(str, study.notes()))
    summary = terminal_summary(replace(study, cases=[]), "")
    assert "gallery" not in summary
    assert "zebedee-same.png" in summary.replace("-\n  ", "-")


def test_display_names_are_for_readers_alone(made):
    plain = made("plain")
    assert {(row["dataset"], row["method"]) for row in plain.rows("results.csv")} >= {("mine", "cnr")}
    assert "CNR-λ" in {row["series"] for row in plain.rows("figures/mine-p-cmc.csv")}
    assert "on Zoë's set" in (plain.files / "tables/mine-p-ranking.md").read_text("utf-8")
    assert replace(plain.study, names={"cnr": "nn"}).name("cnr") == "nn (cnr)"


def test_excel_can_read_every_csv_and_programs_can_read_the_results(each):
    results = each.files / "results.csv"
    assert results.read_bytes().startswith(b"dataset,")
    for path in set(each.files.rglob("*.csv")) - set(each.files.glob("curves/*")):  # Those are for DVC.
        text = path.read_text("utf-8-sig")
        copy = each.files / "tables/results-for-excel.csv" if path == results and not text.isascii() else path
        assert copy.read_bytes() == text.encode("utf-8" if text.isascii() else "utf-8-sig")

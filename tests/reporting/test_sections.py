"""The contract of every report section that is found, and what the reports of small studies say."""

import csv
import json
from dataclasses import replace

import pytest

from fewface.loading import module_names
from fewface.reporting import sections
from fewface.reporting.document import Figure, Table, number, slug
from fewface.reporting.formats import to_latex, to_markdown
from fewface.reporting.parts import parts_in
from fewface.reporting.terminal import summary

PARTS = parts_in("fewface.studies")


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.write.__module__.rpartition(".")[2])
def test_a_section_suits_any_study_and_names_nobody(part, each):
    for section in part(replace(each.study, paper=part.paper)):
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
        "from fewface.reporting.parts import section\n@section(order=11)\ndef extra(study): return []"
    )
    monkeypatch.setattr(sections, "__path__", [*sections.__path__, str(tmp_path)])
    assert [part.write.__name__ for part in parts_in()][:3] == ["missing", "extra", "overview"]


def test_each_paper_has_a_section_that_only_its_reports_get(made):
    papers = {name.removesuffix("_paper") for name in module_names("fewface.studies") if "_paper" in name}
    assert {part.paper for part in PARTS} - {None} == papers
    assert not [section for part in PARTS if part.paper for section in part(made("plain").study)]


def test_only_private_files_name_a_person_or_a_photo(each):
    files = [path for path in each.files.rglob("*") if path.is_file()]
    naming = [path for path in files if b"zebedee" in (path.name.encode() + path.read_bytes()).lower()]
    assert naming == [each.files / "private/faces.html"]


def test_whole_notes_and_reasons_are_private_and_their_summaries_public(made):
    study, files = made("failed")
    public, private = ((files / name).read_text("utf-8") for name in ("report.html", "private/faces.html"))
    for name in ("Zebedee-alone", "zebedee-same.png", "zebedee-loose.png", "zebedee-0.bmp"):
        assert name in private
        assert name in summary(study).replace("-\n  ", "-")
    assert "cannot open photos/Zebedee3" in private
    data = study.datasets["mine"]
    for text in ("broken on mine, 1 result.", "only one photo", data.framing, data.listing.labelled_digest):
        assert text in public
    assert json.loads((files / "provenance.json").read_text())["data"]["mine"] == data.listing.labelled_digest


def test_with_strangers_every_output_has_the_same_headline_and_states_its_rate(made):
    study, files = made("strangers")
    metrics = json.loads((files / "metrics.json").read_text())["mine"]["many"]["gallery_1"]
    cnr, mute = rows_of(files / "tables/mine-many-ranking.csv")
    assert 0 < metrics["cnr"]["accuracy"] < metrics["cnr"]["closed_set_accuracy"]
    columns = {
        "accuracy": "accuracy at 5% FPR %",
        "strangers_named": "strangers named %",
        "closed_set_accuracy": "closed-set %",
    }
    for key, column in columns.items():
        assert cnr[column] == f"{100 * metrics['cnr'][key]:.1f}"
    headline = cnr[columns["accuracy"]]
    assert rows_of(files / "tables/overview-many-1.csv")[0]["mine, accuracy at 5% FPR"].startswith(headline)
    assert headline in summary(study).splitlines()[3]
    assert mute[columns["accuracy"]] == "no confidence"
    assert "accuracy" not in metrics["mute"]
    for row in rows_of(files / "results.csv"):
        assert (row["false_positive_rate"], bool(row["closed_set_accuracy"])) == ("0.05", True)
        told = row["protocol"] == "many" and row["method"] != "mute"
        assert bool(row["accuracy"]) == bool(row["strangers_named"]) == told


def test_too_few_strangers_give_closed_set_figures_by_that_name(made):
    study, files = made("strangers")
    assert "closed-set accuracy %" in rows_of(files / "tables/mine-few-ranking.csv")[0]
    assert "5% needs 19" in " ".join(summary(study).split())
    assert "identify --closed-set" in " ".join(summary(made("plain").study).split())


def test_rankings_time_features_and_method_together(made):
    files = made("plain").files
    (row,) = (row for row in rows_of(files / "results.csv") if row["method"] == "nn")
    own, features, total = (float(row[name]) for name in ("ms_per_probe", "ms_features", "ms_total"))
    assert features > 0
    assert total == pytest.approx(own + features, abs=1e-5)
    ranking = {row["method"]: row for row in rows_of(files / "tables/mine-p-ranking.csv")}
    assert float(ranking["nn"]["ms a probe"]) == pytest.approx(float(number(total)), rel=0.02)
    assert ranking["partly"]["at"].startswith("fails=False, input=")
    assert (files / "plots/mine-p-heatmap-cnr.png").is_file()

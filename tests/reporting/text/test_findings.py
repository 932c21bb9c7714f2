"""The opening finding, on results whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest

import fewface
from fewface.features.base import INPUTS
from fewface.reporting.sections.leaders import leaders
from fewface.reporting.sections.methods import methods
from fewface.reporting.standings import Standings
from fewface.reporting.text import findings, glossary, tuning_disclosure
from fewface.reporting.text.wording import describe_method
from fewface.reporting.writer import write_report

from support import browser_page


def with_results(study, people=30, timed=True, detection_ms=0, **people_correct):
    """Return a study whose methods identify the first so many people correctly, and take 1, 2, ... ms."""
    case = study.cases[0]
    person = case.probes.person % people
    probes = replace(case.probes, person=person)
    sweeps = {}
    for ms, (name, n) in enumerate(people_correct.items(), 1):
        result = {"answer": np.where(person < n, person, -1), "feature_seconds": np.zeros(1)}
        result |= {"decoding_seconds": np.zeros(1), "fit_seconds": np.zeros(1)}
        result["seconds"] = np.full(len(person), ms / 1000)
        result["finding_seconds"] = np.full(len(person), detection_ms / 1000)
        sweeps[name] = replace(case.sweeps["nn"], name=name, keys=[name], results=[result], probes=probes)
    return replace(study, cases=[replace(case, probes=probes, sweeps=sweeps, timed=timed)], failures=[])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"a": 15, "b": 30}, "b leads with 100.0% accuracy, 50.0 points (95% interval +3"),
        ({"a": 15, "b": 30}, "(corrected p < 0.001). A probe takes 2 ms with b and 1 ms with a."),
        (
            {"a": 30, "b": 27},
            ") ahead of b, which is not statistically significant (corrected p = 0.2",
        ),
        ({"a": 15, "b": 15, "c": 3}, "a and b tie at 50.0% accuracy."),
        ({"a": 15}, "a gets 50.0% accuracy (95% interval"),
        ({"a": 15, "detection_ms": 50}, "1 ms with a, after 50 ms to find its face."),
        ({"a": 15, "timed": False}, "takes roughly 1 ms"),
        ({"a": 5, "b": 0, "people": 5}, "5 people are too few for any lead to be statistically significant"),
        ({"a": 6, "b": 0, "people": 6}, "is statistically significant"),
        ({"a": 6, "b": 0, "c": 0, "people": 6}, "6 people are too few"),
    ],
)
def test_the_finding_is_that_of_the_results(made, given, expected):
    (finding,) = findings.study_finding(with_results(made("plain").study, **given))
    assert expected in finding


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("strangers", "TPIR at a target FPIR of 5%"),
        ("strangers", "There are too few strangers"),
        ("mute", "none can reject strangers"),
        ("occluded", "a synthetic block over 30%"),
        ("plain", "Some results failed"),
        ("failed", "No method gave a result."),
    ],
)
def test_the_page_opens_on_the_finding(made, name, expected):
    assert expected in (made(name).files / "report.html").read_text("utf-8").partition("<nav")[0]


def test_a_large_study_has_a_short_finding_that_keeps_its_strangers(made):
    study = with_results(made("plain").study, a=30, b=3)
    cases = [replace(study.cases[0], protocol=f"p{n}") for n in range(9)]
    paragraphs = findings.study_finding(replace(study, cases=[*cases, made("strangers").study.cases[0]]))
    assert len(paragraphs) == 1 + findings.MAX_DESCRIBED
    assert "are 1–0–0 against b. Below are 4 of the study's 10 comparisons." in paragraphs[0]
    assert paragraphs[1].startswith("On Zoë's set (31 people) with")
    assert "TPIR at a target FPIR of 5%" in paragraphs[-1]


def cases_of(study, *scores):
    """Return a case with other results for each dictionary of arguments to `with_results`."""
    cases = []
    for n, people_correct in enumerate(scores):
        (case,) = with_results(study, **people_correct).cases
        sweeps = {name: replace(sweep, keys=[f"{name}{n}"]) for name, sweep in case.sweeps.items()}
        cases.append(replace(case, protocol=f"p{n}", gallery_people=100 + n, sweeps=sweeps))
    return cases


def test_a_method_does_not_lead_by_winning_where_the_best_did_not_run(made, tmp_path):
    everyone = [{"often": 24, "best": 30, "weak": 3}, {"often": 27, "best": 27, "weak": 3}]
    cases = cases_of(made("plain").study, *everyone, *[{"often": 30, "weak": 6}] * 4)
    study = replace(made("plain").study, cases=cases, failures=[])
    written = write_report(study, tmp_path, [leaders])
    assert "95.0% for best and 85.0% for often" in written.finding
    assert "of best are 1–1–0 against often" in written.finding
    assert "best,95.0,1.2,2\noften,85.0,1.8,1\n" in (tmp_path / "tables/standings.csv").read_text()
    assert "often,weak,6,6,0,0" in (tmp_path / "tables/head-to-head.csv").read_text()
    with browser_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        box = page.locator("header img").bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]


def test_a_result_counts_once_under_any_protocol(made):
    first, timed, other = cases_of(
        made("plain").study, {"a": 30, "b": 3}, {"a": 30, "c": 6}, {"a": 3, "b": 6}
    )
    same_keys = replace(first, dataset="renamed")
    same_photos = replace(timed, gallery_people=first.gallery_people)
    standings = Standings([first, same_keys, same_photos, other])
    assert standings.head_to_head("a", "b") == (1, 0, 1)
    assert standings.head_to_head("c", "b") == (1, 0, 0)


def test_methods_that_differ_are_described_differently(made):
    study = made("plain").study
    case = study.cases[0]
    cnr, search = case.sweeps["cnr"], case.sweeps["d-ml-ann"]
    larger = [spec.model_copy(update={"size": (64, 64)}) for spec in cnr.inputs]
    more = [
        replace(cnr, name="large", variant_of="cnr", inputs=larger),
        replace(cnr, name="voting", variant_of="cnr", fixed={"fusion": "vote"}),
        replace(cnr, name="unrelated", inputs=larger),
        replace(search, name="ml-ann", fixed={"n_clusters": 1, "start": "random"}),
    ]
    case = replace(case, sweeps=case.sweeps | {sweep.name: sweep for sweep in more})
    (section,) = methods(replace(study, cases=[case]))
    described = {row["method"]: row["description"] for row in section.blocks[0].rows}
    assert described["large"] == "A variant of CNR-λ, with input.size=[64, 64]."
    assert described["voting"] == "A variant of CNR-λ, with fusion=vote."
    assert described["unrelated"] == "As CNR-λ, but with input.size=[64, 64]."
    assert described["ml-ann"].startswith("ML-ANN")


@pytest.mark.parametrize(
    ("source", "builtin", "disclosed"), [("lfw", 1, 1), ("faces94", 1, 0), ("lfw", 0, 0)]
)
def test_development_on_the_scored_people_is_disclosed(made, source, builtin, disclosed):
    study = with_results(made("plain").study, a=30)
    case, data = study.cases[0], study.datasets["mine"]
    case.sweeps["a"] = replace(case.sweeps["a"], estimator="fewface.RobustCNRClassifier")
    listing = replace(data.listing, source=source, builtin=builtin)
    study = replace(study, datasets={"mine": replace(data, listing=listing, used_embedded_detector=True)})
    assert ("were used to develop a" in findings.study_finding(study)[-1]) == disclosed
    assert len(list(tuning_disclosure.disclosures(study, [case]))) == 2 * disclosed


def test_every_method_and_input_is_explained(made):
    assert set(glossary.ESTIMATORS) == {name for name in fewface.__all__ if name[0].isupper()} - {"Gallery"}
    assert {*glossary.INPUTS, "patches", "features", "joined"} == set(INPUTS.classes)
    sweeps = made("plain").study.methods
    assert describe_method(sweeps["partly"]).startswith(
        "The estimator mute_method.py:Mute. It runs on grey pixels or"
    )
    assert describe_method(made("strangers").study.methods["crc"]).startswith(
        "Collaborative representation (CRC)"
    )

"""The private pages and list of failed probes."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from fewface.evaluation.splits.roles import Role
from fewface.reporting.pages import private
from fewface.reporting.pages.errors import STRANGER_ACCEPTED, identification_mistakes


def test_the_list_has_every_failure_of_every_method(each):
    rows = each.rows("private/failures.csv")
    counts = Counter(
        (
            row["dataset"],
            row["protocol"],
            int(row["gallery_size"]),
            row["method"],
            row["failure"] == STRANGER_ACCEPTED,
        )
        for row in rows
    )
    for case in each.study.cases:
        for name, sweep in case.sweeps.items():
            key, known = (case.dataset, case.full_protocol, case.gallery_size, name), case.probes.mated
            correct = (sweep if sweep.can_meet_fpir else sweep.closed_set).cross_validated_hits
            assert counts[*key, False] == known.sum() - correct.sum()
            assert counts[*key, True] == round(
                (case.measured_fpir(sweep) or 0) * case.probes.stranger_with_face.sum()
            )
    for case in each.study.pair_cases:
        for name, sweep in case.sweeps.items():
            assert counts[case.dataset, case.protocol, 1, name, False] == np.sum(
                ~sweep.cross_validated_metrics.correct
            )
    for row in rows:
        if row["failure"].startswith("false"):
            assert (row["person"] == row["matched_person"]) == (row["failure"] == "false non-match")
            continue
        assert (row["person"] == row["matched_person"]) == row["failure"].endswith("best match correct")
        assert (row["failure"] == STRANGER_ACCEPTED) != bool(row["own_gallery_photo"])


def test_the_match_is_the_most_similar_gallery_photo_of_the_matched_person(made, monkeypatch):
    monkeypatch.setattr("fewface.reporting.pages.errors._FACES_PER_BLOCK", 40)
    study = made("vectors").study
    data, case = study.datasets["mine"], study.cases[1]
    faces = np.random.default_rng(0).integers(0, 256, (90, 16, 16), np.uint8)
    similarity = np.corrcoef(faces.reshape(90, -1))
    (mistake_list,) = identification_mistakes(replace(data, faces=faces), [case])
    answers = dict(zip(case.probes.image, case.sweeps["cosine"].results[0]["answer"], strict=True))
    assert len(mistake_list.mistakes) > 20
    for mistake in mistake_list.mistakes:
        for photo, who in (
            (mistake.match, answers[mistake.probe]),
            (mistake.mate, data.person[mistake.probe]),
        ):
            candidates = np.flatnonzero((case.roles[0] == Role.GALLERY) & (data.person == who))
            assert photo == candidates[similarity[mistake.probe, candidates].argmax()]


def test_pages_split_and_each_face_is_stored_once(made, monkeypatch):
    monkeypatch.setattr(private, "MISTAKES_PER_PAGE", 20)
    monkeypatch.setattr(private, "FACES_PER_SHEET", 50)
    files = dict(private.private_files(made("mute").study))
    pages = [text for name, text in files.items() if name.startswith("failures-")]
    assert len(pages) > 1
    assert sum(page.count("<li>") for page in pages) == len(files["failures.csv"].splitlines()) - 1
    stored = re.findall(r"\.(f\d+)::", "".join(text for name, text in files.items() if name.endswith(".css")))
    assert len(stored) == len(set(stored))
    for page in pages:
        assert set(re.findall(r'href="(?!data:)(.*?)"', page)) <= files.keys()
        sheets = "".join(files[name] for name in re.findall(r'href="(.*?\.css)"', page))
        assert all(f".{face}::" in sheets for face in re.findall(r"class=(f\d+)", page))

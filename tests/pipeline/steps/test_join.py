"""Fusions, and generic people from another dataset."""

import json
import shutil

import numpy as np
import pytest

from fewface.errors import InputError

from support import CNR, SEARCH, plan_of, results, run_here, write_code, write_params, write_photos

LBP = {"estimator": "fewface.LBPClassifier"}
LEARNER = """
    import numpy as np
    from fewface import CosineClassifier

    class Learner(CosineClassifier):
        def fit(self, X, y, generic=None):
            np.save("{}.npy", generic[1] if generic else [])
            return super().fit(X, y)
"""


def test_a_fusion_sweeps_its_members_grids_and_costs_their_features(project):
    methods = {"both": {"joins": ["cnr", "lbp"]}, "cnr": CNR, "lbp": LBP}
    write_params(project, methods=methods, protocols={"p": {}, "v": {"pairs": "all", "methods": "both"}})
    ran = run_here(project)
    assert (ran.count("join"), ran.count("features")) == (1, 2)  # The pixels serve both members.
    rows = [row for row in results(project) if row["method"] == "both" and row["subset"] == "all"]
    assert sorted(json.loads(row["params"])["cnr.ridge"] for row in rows) == [0.01, 1]
    assert all(float(row["accuracy"]) > 0.5 and row["ms_total"] != row["ms_per_probe"] for row in rows)

    write_params(
        project, methods=methods, protocols={"p": {"methods": "both"}}, inputs={"patches": {"blends": 1}}
    )
    assert "evaluate" in run_here(project)


def test_with_three_people_a_fusion_gives_its_first_members_answers(tmp_path):
    write_photos(tmp_path / "photos", "abc", each=12)
    write_params(tmp_path, methods={"both": {"joins": ["cnr", "lbp"]}, "cnr": CNR, "lbp": LBP})
    run_here(tmp_path)
    both, cnr = (
        [row["accuracy"] for row in results(tmp_path) if row["method"] == method]
        for method in ("both", "cnr")
    )
    assert both == cnr


@pytest.mark.parametrize(
    ("method", "problem"),
    [
        ({"joins": ["cnr", "lpb"]}, "joins: 'lpb' is not defined. Did you mean 'lbp'"),
        ({"joins": "cnr"}, "two methods or more"),
        ({"joins": ["cnr", "cnr"]}, "each once"),
        ({"joins": ["cnr", "both"]}, "both is a fusion itself"),
        ({"joins": ["cnr", "ann"]}, "ann scores only its best match"),
        ({"joins": ["cnr", "lbp"], "grid": {"input.size": [8]}}, "in the methods that are joined"),
        ({"joins": ["cnr", "lbp"], "params": {"doubt": -1}}, "params.doubt"),
        ({"estimator": "fewface.FusionClassifier"}, "'joins' is missing"),
    ],
)
def test_what_cannot_be_joined_is_refused_at_its_place(project, method, problem):
    write_params(project, methods={"both": method, "cnr": CNR, "lbp": LBP, "ann": SEARCH})
    with pytest.raises(InputError, match=rf"params.yaml:\d+: methods.both.*{problem}"):
        plan_of(project)


def test_a_fusion_is_not_run_where_a_member_is_not_set_up(project):
    deep = {"estimator": "fewface.CosineClassifier", "input": "sface"}
    methods = {"both": {"joins": ["deep", "lbp"]}, "deep": deep, "lbp": LBP}
    write_params(project, methods=methods, inputs={"sface": {"optional": True}})
    plan = plan_of(project)
    assert plan.jobs[plan.report].spec.not_run.keys() == {"both", "deep"}


def write_project_with_generic_people(project, **protocol):
    write_photos(project / "others", ["Ann", "x", "y", "z"], each=3, seed=1)
    write_photos(project / "others", ["once"], each=1, seed=2)
    shutil.copy(project / "photos/bob/0.png", project / "others/x/copy.png")
    write_code(project, **{name: LEARNER.format(name) for name in ("learner", "denied")})
    plain = {"crop": "none", "check_labels": False}
    write_params(
        project,
        datasets={"photos": plain, "others": plain},
        protocols={"p": {"generic_from": "others"} | protocol},
        methods={
            "learner": {"estimator": "learner.py:Learner"},
            "denied": {"estimator": "denied.py:Learner", "generic": False},
        },
    )


@pytest.mark.parametrize(("n", "counts"), [(0, [1, 3, 3]), (2, [3, 3])])
def test_generic_people_from_another_set_are_none_of_the_gallerys(project, n, counts):
    write_project_with_generic_people(project, generic_people=n)
    run_here(project)
    labels, seen = np.unique(np.load(project / "learner.npy"), return_counts=True)
    assert (sorted(seen), labels.min() >= 6, len(np.load(project / "denied.npy"))) == (counts, True, 0)
    assert {(row["dataset"], row["n_probes"]) for row in results(project)} == {("photos", "18")}


def test_too_few_generic_people_are_refused(project):
    write_project_with_generic_people(project, generic_people=4)
    with pytest.raises(InputError, match="generic_from: only 3 generic people are left"):
        plan_of(project)

import shutil
import sys

import pytest

from fewface.datasets import file_memo
from fewface.errors import InputError
from fewface.pipeline.cache import cleaning
from fewface.pipeline.cache.code_digest import CodeIndex
from fewface.pipeline.project import Project
from fewface.search import memory_limit

from support import CNR, SEARCH, plan_of, write_params, write_photos


def new_steps(project, before):
    old_keys = {job.key for job in before.jobs.values()}
    return {job.step for job in plan_of(project).jobs.values() if job.key not in old_keys} - {"report"}


@pytest.mark.parametrize(
    ("change", "steps"),
    [
        (
            {"methods": {"cnr": CNR, "ann": SEARCH | {"grid": {"threshold": [0, 0.5], "max_iter": [1, 4]}}}},
            {"evaluate"},
        ),
        ({"methods": {"cnr": CNR, "ann": SEARCH | {"params": {"n_clusters": 2}}}}, {"clusters", "evaluate"}),
        ({"methods": {"renamed": CNR, "ann": SEARCH}}, set()),
        ({"inputs": {"hog": {"bins": 9}}}, {"features", "distances", "clusters", "evaluate"}),
        ({"inputs": {"patches": {"grid": 4}}}, {"features", "virtual", "evaluate"}),
        ({"inputs": {"patches": {"blends": 1}}}, {"virtual", "evaluate"}),
        ({"seed": 1}, {"split", "virtual", "distances", "clusters", "evaluate"}),
    ],
)
def test_a_setting_renews_just_the_jobs_that_depend_on_it(project, change, steps):
    write_params(project, methods={"cnr": CNR, "ann": SEARCH})
    before = plan_of(project)
    write_params(project, **{"methods": {"cnr": CNR, "ann": SEARCH}} | change)
    assert new_steps(project, before) == steps


def test_a_new_sweep_value_is_one_new_result(project):
    before = plan_of(project).results
    write_params(project, methods={"cnr": CNR | {"grid": {"ridge": [5, 1, 0.01]}}})
    assert len(plan_of(project).results - before) == 1


def test_results_follow_the_photos_and_their_labels_and_not_their_place(project, tmp_path_factory):
    before = plan_of(project).results
    assert plan_of(shutil.copytree(project, tmp_path_factory.mktemp("moved") / "é x")).results == before
    a, b = project / "photos/ann/0.png", project / "photos/bob/0.png"
    first, second = a.read_bytes(), b.read_bytes()
    a.write_bytes(second), b.write_bytes(first)
    assert not plan_of(project).results & before
    a.write_bytes(first), b.write_bytes(second)
    assert plan_of(project).results == before
    write_photos(project / "photos", ["gus"], seed=9)
    assert not plan_of(project).results & before


def test_a_digest_follows_imports_and_library_versions_but_not_comments(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    (info := site / "dependency-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: dependency\nVersion: 1.0\n")
    (info / "top_level.txt").write_text("dependency\n")
    (site / "dependency.py").write_text("")
    monkeypatch.setattr(sys, "path", [*sys.path, str(site)])
    (tmp_path / "mine.py").write_text("def f():\n    from parts import a\n")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.py").write_text("from . import b\n")

    def digest(text):
        (tmp_path / "parts/b.py").write_text(text)
        code = CodeIndex(tmp_path / "memo.json", sys.path)
        key = code.digest("mine.Mine", folders=(tmp_path,))
        code.save()
        return key

    first = digest("import dependency\nx = 1\n")
    assert digest('"""Words."""\nimport dependency\n\nx = 1  # one\n') == first
    assert digest("import dependency\nx = 2\n") != first
    (info.rename(site / "dependency-2.0.dist-info") / "METADATA").write_text(
        "Name: dependency\nVersion: 2.0\n"
    )
    assert digest("import dependency\nx = 1\n") != first


def test_memos_are_kept_under_the_code_digest_and_clean_drops_those_of_any_code(project, monkeypatch):
    monkeypatch.setattr(file_memo, "SETTLE_NS", 0)
    monkeypatch.chdir(project)
    plan = plan_of(project)
    assert "h5py" not in plan.jobs[plan.report].spec.versions  # Only the readers use it.
    here = Project.here()
    (memo,) = here.store.root.glob("**/memo/*.json")
    assert memo.is_relative_to(here.listing_memos())
    for older in (here.store.memos("0" * 20), here.store.sources):
        shutil.copytree(memo.parent, older / "memo")
    for path in list(cleaning.removable_paths(here.store, cleaning.find_needed_work(here, []))):
        cleaning.delete(path)
    assert not list(here.store.root.glob("**/memo/*.json"))


def test_a_matrix_that_cannot_fit_is_refused_before_any_job(project, monkeypatch):
    monkeypatch.setattr(
        "fewface.pipeline.plan.method_jobs.check_matrix_fits",
        lambda n: memory_limit.check_matrix_fits(n * 10**6),
    )
    write_params(project, methods={"ann": SEARCH})
    with pytest.raises(InputError, match=r"methods.ann: .*ChiSquareIndex"):
        plan_of(project)


def test_a_missing_set_stops_the_run_unless_it_is_optional(project, monkeypatch):
    monkeypatch.delenv("FEWFACE_DATA", raising=False)
    datasets = {"mine": {"source": "photos", "crop": "none"}}
    write_params(project, datasets=datasets | {"ar": {}})
    with pytest.raises(InputError, match=r"datasets.ar: .*FEWFACE_DATA"):
        plan_of(project)
    write_params(project, datasets=datasets | {"ar": {"optional": True}})
    plan = plan_of(project)
    assert list(plan.jobs[plan.report].spec.not_run) == ["ar"]


def evaluations(project):
    return [job for job in plan_of(project).jobs.values() if job.step == "evaluate"]


def test_a_slow_methods_grid_points_are_jobs_of_their_own_with_its_resources(project):
    svm = {"estimator": "sklearn.svm.SVC", "grid": {"C": list(range(1, 13))}}
    write_params(project, methods={"svm": svm})
    assert [len(job.spec.fits) for job in evaluations(project)] == [2] * 4 + [1] * 4
    before = plan_of(project).results
    resources = {"mem_mb": 9000, "gpu": 1, "runtime": 5}
    write_params(project, methods={"svm": svm | {"resources": resources}})
    assert [(job.mem_mb, job.gpu, job.runtime) for job in evaluations(project)] == [(9000, 1, 5)] * 12
    assert plan_of(project).results == before
    write_params(project, methods={"svm": svm | {"resources": {"threads": 3}}})
    assert {job.threads for job in evaluations(project)} == {3}
    assert not plan_of(project).results & before  # Sums may differ with the number of threads.

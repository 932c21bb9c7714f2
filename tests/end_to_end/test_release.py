"""A project that the released commit made goes on working, with the same figures."""

import subprocess

import pytest

from support import CNR, ROOT, accuracies, sh, tracked, write_code, write_params, write_photos

RELEASE = "d55e994"
RUN_RELEASED = """
    import sys
    from pathlib import Path
    from fewface.cli.init import SNAKEFILE
    from fewface.experiment import publish
    from support import plan_of, run_here

    assert "released" in publish.__file__
    Path("Snakefile").write_text(SNAKEFILE)
    run_here(Path())
    sys.exit(publish.main(Path("work", plan_of(Path()).report), Path("reports")))
"""
USER_CODE = """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from fewface import CNRClassifier

    pipeline = make_pipeline(FunctionTransformer(abs), CNRClassifier())
"""


def test_its_params_snakefile_report_and_database_carry_over(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in the checkout's history")
    (released := tmp_path / "released").mkdir()
    subprocess.run(["tar", "-x", "src", "tests"], cwd=released, input=archive.stdout, check=True)
    (project := tmp_path / "project").mkdir()
    write_code(project, old=RUN_RELEASED, mine=USER_CODE)
    occlusion = {"kind": "block", "fraction": [0, 0.3]}
    write_params(
        project,
        datasets=["orl-sample"],
        protocols={
            "p": {"gallery": "first+random", "gallery_size": 2, "generic_people": 25, "occlusion": occlusion}
        },
        methods={
            "cnr": CNR,
            "hog": {"estimator": "sklearn.decomposition.PCA", "input": "hog", "params": {"n_components": 9}},
            "extended": {"estimator": "fewface.ExtendedCNRClassifier"},
            "mine": {"estimator": "mine.py:pipeline", "input": "patches"},
        },
    )
    sh(project, "python old.py", PYTHONPATH=f"{released / 'src'}:{released / 'tests'}")
    expected, runs = accuracies(project), tracked(project / "mlflow.db")
    assert "Report:  reports/report.html" in sh(project, "snakemake --cores 2")
    assert accuracies(project) == expected
    assert len(set(expected.values())) > 5
    assert set(runs) < set(tracked(project / "mlflow.db"))
    sh(project, "fewface clean")
    assert not list(project.glob("work/resize/*/*"))  # Only the release kept crops there.


def test_a_project_from_the_released_init_works_and_takes_the_new_files(tmp_path):
    project = write_photos(tmp_path / "photos").parent
    for name in ("dvc.yaml", "profiles/default/config.yaml"):
        shown = subprocess.run(["git", "show", f"7f312cc:{name}"], cwd=ROOT, capture_output=True)
        if shown.returncode:
            pytest.skip("needs the commit 7f312cc in the checkout's history")
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(shown.stdout)
    write_params(project)
    sh(project, "fewface init; dvc repro")
    before = accuracies(project)
    assert len(before) == 2
    output = sh(project, "rm dvc.yaml profiles/default/config.yaml; fewface init; dvc repro")
    assert ("0 to compute" in output, "Running stage 'track'" in output) == (True, True)
    assert accuracies(project) == before

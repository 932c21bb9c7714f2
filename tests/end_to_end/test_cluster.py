import re
import shlex
import shutil

import pytest

import slurm
from support import accuracies, run_here, sh, tracked, write_params, write_photos

NAME = """Zoë's "run".yaml"""


def test_cluster_generic_gives_the_same_results(tmp_path):
    for name in ("local", "Zoë's"):
        write_photos(tmp_path / name / "photos")
        protocols, methods = {"p": {"timed": True}}, {"cosine": {"estimator": "fewface.CosineClassifier"}}
        write_params(tmp_path / name, NAME, protocols=protocols, methods=methods)
    run_here(tmp_path / "local", NAME)
    submit = """sh -c 'basename "$0" >> names.txt; nohup sh "$0" >/dev/null 2>&1 & echo $!'"""
    options = f"--profile cluster-generic --cluster-generic-submit-cmd {shlex.quote(submit)}"
    output = sh(tmp_path / "Zoë's", f"fewface run {shlex.quote(NAME)} {options}")
    names = (tmp_path / "Zoë's/names.txt").read_text()
    assert re.search(r"evaluate\.dataset=mine,input=pixels,key=\w+,method=cosine,protocol=p", names)
    assert output.count("Submitted job") == 6
    report = f"reports/{NAME.removesuffix('.yaml')}"
    assert accuracies(tmp_path / "Zoë's", report) == accuracies(tmp_path / "local", report)
    assert len(tracked(tmp_path / "Zoë's/mlflow.db")) == 1


def test_slurm_spreads_shards_over_two_nodes_and_gives_the_same_results(tmp_path, thorough):
    if not (thorough and all(map(shutil.which, slurm.PROGRAMS))):
        pytest.skip("`make slurm` runs this, where Slurm and MUNGE are installed")
    for name in ("local", "cluster"):
        write_photos(tmp_path / name / "photos", each=100)
        (tmp_path / name / "mine.py").write_text("def detect(rgb): return [(2, 2, 28, 28)]")
        dataset = {"source": "photos", "crop": "detect", "detector": "mine.py:detect", "check_labels": False}
        write_params(
            tmp_path / name,
            datasets={"mine": dataset},
            methods={"cosine": {"estimator": "fewface.CosineClassifier"}},
        )
    sh(tmp_path / "local", "fewface run")
    with slurm.cluster() as (variables, nodes):
        output = sh(tmp_path / "cluster", f"fewface run {slurm.OPTIONS}", **variables)
        assert set(nodes()) == set(slurm.NODES)
    assert "shard 2 of 2" in output
    assert accuracies(tmp_path / "cluster") == accuracies(tmp_path / "local")


def test_a_queues_refusal_is_shown_in_its_own_words(project):
    refuse = shlex.quote("sh -c 'echo Job violates the quota; exit 1'")
    command = f"fewface run --profile cluster-generic --cluster-generic-submit-cmd {refuse}"
    assert "Job violates the quota" in sh(project, command, fails=True)

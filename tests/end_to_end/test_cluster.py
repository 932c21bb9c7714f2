import shlex

from support import accuracies, run_here, sh, tracked, write_params, write_photos

NAME = """Zoë's "run".yaml"""


def test_cluster_generic_gives_the_same_results(tmp_path):
    for name in ("local", "Zoë's"):
        write_photos(tmp_path / name / "photos")
        protocols, methods = {"p": {"timed": True}}, {"cosine": {"estimator": "fewface.CosineClassifier"}}
        write_params(tmp_path / name, NAME, protocols=protocols, methods=methods)
    run_here(tmp_path / "local", NAME)
    output = sh(tmp_path / "Zoë's", f"fewface run {shlex.quote(NAME)} --profile cluster-generic")
    assert output.count("Submitted job") == 6
    report = f"reports/{NAME.removesuffix('.yaml')}"
    assert accuracies(tmp_path / "Zoë's", report) == accuracies(tmp_path / "local", report)
    assert len(tracked(tmp_path / "Zoë's/mlflow.db")) == 1


def test_a_queues_refusal_is_shown_in_its_own_words(project):
    refuse = shlex.quote("sh -c 'echo Job violates the quota; exit 1'")
    command = f"fewface run --profile cluster-generic --cluster-generic-submit-cmd {refuse}"
    assert "Job violates the quota" in sh(project, command, fails=True)

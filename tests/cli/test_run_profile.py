from click.testing import CliRunner

from fewface.cli import main
from fewface.experiment.project import WORKFLOW


def test_a_projects_own_profile_comes_before_the_installed_one(tmp_path, monkeypatch):
    profiles = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewface.cli.run.run_workflow", lambda *arguments: profiles.append(arguments[-1]))
    CliRunner().invoke(main, "run --profile slurm")
    (tmp_path / "profiles/slurm").mkdir(parents=True)
    CliRunner().invoke(main, "run --profile slurm")
    assert profiles == [str(WORKFLOW / "profiles/slurm"), "profiles/slurm"]

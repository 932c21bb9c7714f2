"""fewface outside its checkout."""

import itertools
import os
import shutil
import subprocess
import sysconfig

import pillow_heif
import pytest
from PIL import Image

from support import (
    BIN,
    ROOT,
    accuracies,
    free_port,
    mlflow_server,
    sh,
    tracked,
    write_orl,
    write_params,
    write_photos,
)

UV = f"'{BIN}/python' -m uv"


def activated(folder):
    return {"PATH": f"{folder / 'env/bin'}{os.pathsep}{os.environ['PATH']}"}


def test_the_wheel_carries_the_workflow(tmp_path):
    """The quick check, which borrows this environment's libraries."""
    sh(ROOT, f"python -m hatchling build -t wheel -d '{tmp_path}'")
    sh(
        tmp_path,
        "python -m venv --without-pip env; "
        "python -m pip --python env/bin/python install -q --no-deps --no-index *.whl",
    )
    (next(tmp_path.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    assert str(tmp_path) in sh(
        tmp_path, "python -c 'import fewface; print(fewface.__file__)'", **activated(tmp_path)
    )
    assert "150 to compute" in sh(tmp_path, "mkdir empty; cd empty; fewface run -n", **activated(tmp_path))
    project = write_photos(tmp_path / "project/photos").parent
    write_params(project, methods={"nn": {"estimator": "fewface.CosineClassifier"}})
    assert "Kept your params.yaml" in sh(project, "fewface init", **activated(tmp_path))
    sh(project, "python -m snakemake --cores 2; python -m dvc dag", **activated(tmp_path))
    assert len(tracked(project / "mlflow.db")) == len(accuracies(project)) == 1
    assert "analytics = false" in (project / ".dvc/config").read_text()


SOURCES = {
    "wheel": "dist/*.whl",
    "git": f"'git+{ROOT.as_uri()}'",
    "lowest": f"--resolution lowest-direct -r '{ROOT}/pyproject.toml' --extra deep dist/*.whl",
}


@pytest.mark.parametrize(
    ("python", "source"), [*itertools.product(["3.11", "3.13"], ["wheel", "git"]), ("3.11", "lowest")]
)
def test_a_new_environment(tmp_path, thorough, python, source):
    if not thorough:
        pytest.skip("`make installs` runs this")
    program = shutil.which(f"python{python}")
    if program is None or subprocess.run([program, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs python{python} on PATH")
    sh(tmp_path, f"{UV} build -q --wheel -o dist '{ROOT}'; '{program}' -m venv --without-pip env")
    sh(tmp_path, f"{UV} pip install -q --python env/bin/python {SOURCES[source]}")
    folder, variables = tmp_path / "empty", activated(tmp_path)
    folder.mkdir()
    sh(folder, "fewface run", **variables)
    assert len(first := accuracies(folder)) == 150
    sh(folder, "rm -r reports; fewface init; snakemake --cores 2; dvc repro", **variables)
    assert accuracies(folder) == first
    sh(folder, "dvc exp run -S 'methods.crc.grid.ridge=[1]'", **variables)
    write_orl(folder / "photos", "ab", photos=[0, 1])
    with Image.open(folder / "photos/a/0.png") as photo:
        photo.save(folder / "a.avif")
        pillow_heif.from_pillow(photo).save(folder / "a.heic")  # fewface's own library only decodes.
    named = sh(
        folder,
        "fewface enroll photos --gallery g; fewface identify a.* --gallery g --closed-set",
        **variables,
    )
    assert named.count(": a (") == 2
    with mlflow_server(folder, "ui", free_port(), **variables) as address:
        query = f"{address}/api/2.0/mlflow/experiments/get-by-name?experiment_name=fewface"
        assert '"active"' in sh(
            folder, f"python -c 'import urllib.request as r; print(r.urlopen(\"{query}\").read())'"
        )


def test_a_first_experiment_needs_nothing_but_init(tmp_path):
    write_params(
        write_photos(tmp_path / "photos").parent, methods={"nn": {"estimator": "fewface.CosineClassifier"}}
    )
    (tmp_path / ".gitignore").write_bytes(b"mine\r\n")
    sh(tmp_path, "fewface init; dvc exp run -S +seed=1")
    assert len(accuracies(tmp_path)) == 1
    assert (tmp_path / ".gitignore").read_bytes().startswith(b"mine\r\n")
    assert "photos" not in sh(tmp_path, "git ls-tree --name-only HEAD")


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    """No user, not even root, can make a folder under a file."""
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("home", "src/fewface/search/__pycache__"):
        (tmp_path / name).touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    code = "from fewface import *; print(chi2_distances([[1, 0]], [[0, 1]]))"
    assert (
        sh(tmp_path, f"python -c '{code}'", PYTHONPATH="src", NUMBA_CACHE_DIR="", **nowhere).strip()
        == "[[1.]]"
    )


def test_importing_and_help_load_no_heavy_tool(tmp_path):
    loaded = "; import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    tools = {"snakemake", "dvc", "mlflow"}
    assert not tools & set(sh(tmp_path, f'python -c "from fewface import *{loaded}"').split())
    assert not (tools | {"numpy", "sklearn", "pydantic"}) & set(
        sh(tmp_path, f'python -c "import fewface.cli{loaded}"').split()
    )

"""A user's method never keeps a result that something it reads could have changed."""

import os
import sys

import h5py
import pytest
from PIL import Image

from fewface.errors import InputError
from fewface.pipeline.cache.tracing import dependencies

from support import plan_of, results, run_here, write_code, write_params, write_photos

METHOD = """
    import os
    from pathlib import Path
    from sklearn.neighbors import KNeighborsClassifier
    {imports}

    HERE = Path(__file__).parent

    class Mine(KNeighborsClassifier):
        def fit(self, X, y):
            self.n_neighbors = 1
            return super().fit(0 * X if {is_blind} else X, y)
"""


def write_method(project, is_blind, imports="", **settings):
    """Write a method that guesses if the expression `is_blind` is true, and otherwise does well."""
    write_code(project, mine=METHOD.format(is_blind=is_blind, imports=imports))
    write_params(project, methods={"mine": {"estimator": "mine.py:Mine"} | settings})


def sees(project):
    """Run the project as a new process would, and return whether its method beats guessing."""
    sys.modules.pop("mine", None)
    run_here(project)
    (row,) = results(project)
    return float(row["accuracy"]) > 0.4


def write_flag(path, value):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".png":
        Image.new("L", (1, 1), value).save(path)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["flag"] = value
    else:
        path.write_text(str(value))


@pytest.fixture(params=["project"])
def project(tmp_path, request):
    return write_photos(tmp_path / request.param / "photos").parent


@pytest.mark.parametrize("project", ["my-packages/project", "site-packages"], indirect=True)
def test_a_folder_that_is_named_like_a_librarys_is_the_users(project):
    write_method(project, "int((HERE / 'flag.txt').read_text())")
    write_flag(project / "flag.txt", 0)
    assert sees(project)
    write_flag(project / "flag.txt", 1)
    assert not sees(project)
    write_method(project, "False")
    assert plan_of(project).notes == ["mine.py:Mine runs again, because mine.py has changed."]
    assert sees(project)


@pytest.mark.parametrize(
    "test",
    [
        "os.path.exists('flag')",
        "(HERE / 'flag').is_file()",
        "os.access('flag', os.R_OK)",
        "any(HERE.glob('fl*'))",
    ],
)
def test_a_file_that_was_looked_for_appears(project, test):
    write_method(project, test)
    assert sees(project)
    assert not plan_of(project).notes
    (project / "flag").touch()
    assert plan_of(project).notes == ["mine.py:Mine runs again, because flag is new."]
    assert not sees(project)


@pytest.mark.parametrize(
    ("name", "imports", "is_blind"),
    [
        ("../far/flag1.png", "import cv2", "cv2.imread(f'{HERE}/../far/flag{0 + 1}.png').any()"),
        ("../far/flag1.h5", "import h5py", "h5py.File(f'{HERE}/../far/flag{0 + 1}.h5')['flag'][()]"),
        ("near/flag1.png", "import cv2", "cv2.VideoCapture(f'near/flag{0 + 1}.png').read()[1].any()"),
        ("near/flag.txt", "import subprocess", "int(subprocess.check_output('cat near/*.txt', shell=True))"),
    ],
)
def test_a_file_that_a_compiled_library_or_a_program_reads_changes(project, name, imports, is_blind):
    write_method(project, is_blind, imports)
    write_flag(project / name, 0)
    assert sees(project)
    assert run_here(project) == []
    write_flag(project / name, 9)
    assert f"because {name} has changed." in plan_of(project).notes[0]
    assert not sees(project)


def test_depends_replaces_the_guess_at_what_a_compiled_library_reads(project, monkeypatch):
    is_blind = "cv2.VideoCapture(f'flag{0 + 1}.png').read()[1].any()"
    write_method(project, is_blind, "import cv2")
    write_flag(project / "flag1.png", 0)
    assert sees(project)
    (project / "notes.md").write_text("No library reads this.")
    assert not plan_of(project).notes
    (project / "table.csv").touch()
    assert "table.csv is new. If it does not read that" in plan_of(project).notes[0]
    monkeypatch.setattr(dependencies, "MAX_FOLDER_FILES", 1)
    with pytest.raises(InputError, match="Move the code into a folder of its own"):
        plan_of(project)

    write_method(project, is_blind, "import cv2", depends=["flag1.png", "$MODE"])
    assert sees(project)
    (project / "table.csv").write_text("1")
    assert run_here(project) == []
    write_flag(project / "flag1.png", 9)
    assert not sees(project)
    monkeypatch.setenv("MODE", "fast")
    assert "evaluate" in run_here(project)
    write_method(project, is_blind, depends="flag2.png")
    with pytest.raises(InputError, match=r"params.yaml:\d+: .*flag2.png, which does not exist"):
        plan_of(project)


def test_code_that_python_sees_through_ignores_its_neighbours_and_its_own_output(project):
    log = "os.path.exists('out') or os.mkdir('out'), open('out/calls.txt', 'a').write('x')"
    write_method(project, f"[{log}] is None", "import numpy, json")
    assert sees(project)
    (project / "table.csv").touch()
    assert run_here(project) == []


@pytest.mark.parametrize(
    "read", ["os.getenv('BLIND')", "'BLIND' in os.environ", "dict(os.environ).get('BLIND')"]
)
def test_an_environment_variable_changes(project, monkeypatch, read):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    write_method(project, read)
    assert sees(project)
    assert run_here(project) == []
    monkeypatch.setenv("BLIND", "a secret")
    assert "the environment variable BLIND has changed." in plan_of(project).notes[0]
    assert not sees(project)
    assert not any(b"a secret" in path.read_bytes() for path in project.glob("work/**/*") if path.is_file())
    monkeypatch.delenv("BLIND")
    assert run_here(project) == []
    assert sees(project)


@pytest.mark.parametrize("edit", ["echo 1 > flag.txt", "rm flag.txt"])
def test_a_file_is_edited_after_the_method_has_read_it(project, edit):
    # The program stands for the user's editor, and does its work once.
    script = project.parent / "edit.sh"
    script.write_text(f"{edit}; : > {script}")
    is_blind = (
        "not os.path.exists('flag.txt') or int(Path('flag.txt').read_text()) + os.system('sh ../edit.sh')"
    )
    write_method(project, is_blind, depends=[])
    write_flag(project / "flag.txt", 0)
    assert sees(project)
    assert plan_of(project).notes == [
        "mine.py:Mine runs again, because flag.txt changed during its last run."
    ]
    assert not sees(project)


def test_a_file_is_edited_between_grid_points_and_changed_back(project):
    is_blind = "int(Path('flag.txt').read_text()) + (self.p == 2 and os.system('echo 1 > flag.txt'))"
    write_method(project, is_blind)
    write_params(
        project,
        protocols={"p": {"timed": True}},  # This keeps the grid in one job.
        methods={"mine": {"estimator": "mine.py:Mine", "depends": [], "grid": {"p": [1, 2, 3]}}},
    )
    write_flag(project / "flag.txt", 0)
    before = os.stat(project / "flag.txt")  # noqa: PTH116
    run_here(project)
    write_flag(project / "flag.txt", 0)
    os.utime(project / "flag.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "changed during its last run" in plan_of(project).notes[0]


def test_temporary_files_neither_count_nor_hide_what_lies_beside_them(project):
    scratch = "tempfile.NamedTemporaryFile(dir=HERE).close(), Path(tempfile.mkdtemp(), 'a').write_text('a')"
    write_method(project, f"[{scratch}] and int(Path('flag.txt').read_text())", "import tempfile")
    write_flag(project / "flag.txt", 0)
    assert sees(project)
    assert run_here(project) == []
    write_flag(project / "flag.txt", 1)
    assert not sees(project)

"""Large sets are searched and embedded in shards, which change no result."""

import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from fewface.errors import InputError
from fewface.pipeline.specs import CropSpec, FeaturesSpec

from support import accuracies, plan_of, run_here, write_code, write_params, write_photos

USER_CODE = """
    import os

    def note(what, count=1):
        os.write(int(os.environ["CALLS"]), f"{what}\\n".encode() * count)

    def detect(rgb):
        note("searched")
        return [(2, 2, 28, 28)]

    def embed(faces):
        note("embedded", len(faces))
        return faces[:, ::8, ::8].reshape(len(faces), -1)
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Yield a function that counts the calls of the user's code since it was last called."""
    with (tmp_path / "calls").open("a+") as file:
        monkeypatch.setenv("CALLS", str(file.fileno()))

        def taken():
            file.seek(0)
            counts = Counter(file.read().split())
            file.truncate(0)
            return counts

        yield taken


@pytest.fixture
def large(tmp_path, monkeypatch, calls):
    """Return a project whose 24 photos are enough for shards."""
    monkeypatch.setattr("fewface.pipeline.plan.data_jobs.SHARD_SIZE", 8)
    write_photos((folder := tmp_path / "large") / "photos")
    write_code(folder, mine=USER_CODE)
    write_params(
        folder,
        datasets={
            "mine": {
                "source": "photos",
                "crop": "detect",
                "detector": "mine.py:detect",
                "check_labels": False,
            }
        },
        inputs={"own": {"kind": "features", "function": "mine.py:embed"}},
        methods={"cosine": {"estimator": "fewface.CosineClassifier", "input": "own"}},
    )
    return folder


def arrays_of(folder):
    outputs = {type(job.spec): folder / "work" / output for output, job in plan_of(folder).jobs.items()}
    return np.load(outputs[CropSpec] / "images.npy"), np.load(outputs[FeaturesSpec] / "rows.npy")


def test_shards_share_the_work_and_give_the_same_results(large, calls, monkeypatch):
    steps = Counter(run_here(large))
    assert (steps["find"], steps["embed"]) == (4, 3)
    assert calls() == {"searched": 24, "embedded": 24}
    sharded, figures = arrays_of(large), accuracies(large)

    for name in ("work", "reports"):
        shutil.rmtree(large / name)
    monkeypatch.setattr("fewface.pipeline.plan.data_jobs.SHARD_SIZE", 500)
    monkeypatch.setattr("fewface.pipeline.steps.shared.arrays._BLOCK_BYTES", 50_000)
    assert not {"find", "embed"} & set(run_here(large))
    for first_array, second_array in zip(sharded, arrays_of(large), strict=True):
        np.testing.assert_array_equal(first_array, second_array)
    assert accuracies(large) == figures


def test_a_new_photo_reruns_one_search_shard_and_nothing_is_computed_twice(large, calls):
    run_here(large)
    calls()
    Image.effect_noise((32, 32), 50).save(large / "photos/ann/new.png")
    assert run_here(large).count("find") == 1
    assert calls() == {"searched": 1, "embedded": 1}


def test_what_a_shard_left_may_be_lost_or_damaged(large):
    run_here(large)
    expected = arrays_of(large)
    first, second, *_ = large.glob("work/photos/*/searched/*.npz")
    first.unlink()
    face = np.load(second)["detect_grey"].tobytes()
    second.write_bytes(second.read_bytes().replace(face, bytes(len(face))))
    for step in ("crop", "features"):
        shutil.rmtree(large / "work" / step)
    assert not {"find", "embed"} & set(run_here(large))
    for first_array, second_array in zip(expected, arrays_of(large), strict=True):
        np.testing.assert_array_equal(first_array, second_array)


def test_unreadable_files_of_all_shards_are_named_in_one_error(large):
    broken = sorted(large.glob("photos/*/0.png"))
    for file in broken:
        file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match=f"{len(broken)} files in"):
        run_here(large)

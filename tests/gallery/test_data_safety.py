"""No way of saving or sharing a gallery loses a person, or brings one back."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fewface import Gallery
from fewface.recognition.cohort import portraits

from support import dlib_weights, sh, write_code, write_portraits


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    gallery, path = Gallery(), tmp_path_factory.mktemp("safety") / "a"
    gallery.enroll(dict(zip("wxyz", portraits()[0], strict=False)), method="lbp", crop="none")
    gallery.save(path)
    return path


@pytest.fixture
def gallery(saved, empty):
    return Gallery.open(shutil.copy(saved, "a"))


def names_in(path):
    return "".join(Gallery.open(path).people)


def test_a_backup_does_not_become_the_gallerys_own_file(gallery):
    gallery.save("backup")
    gallery.remove("w")
    gallery.save()
    assert (names_in("a"), names_in("backup")) == ("xyz", "wxyz")
    gallery.save("backup")
    assert names_in("backup") == "xyz"


@pytest.mark.parametrize("arguments", [(), ("a",), ("a", True)])
def test_a_changed_file_is_kept_also_after_a_backup(gallery, arguments):
    gallery.save("backup")
    other = Gallery.open("a")
    other.remove("w")
    other.save()
    with pytest.raises(ValueError, match="has changed since"):
        gallery.save(*arguments)
    assert names_in("a") == "xyz"


def test_another_gallery_is_replaced_only_with_overwrite(gallery):
    new = Gallery()
    with pytest.raises(ValueError, match="empty"):
        new.save("a", overwrite=True)
    new.enroll({"n": portraits()[0, 9]}, method="lbp", crop="none")
    with pytest.raises(ValueError, match="overwrite=True"):
        new.save("a")
    assert names_in("a") == "wxyz"
    new.save("a", overwrite=True)
    assert names_in("a") == "n"


def test_threads_that_add_remove_identify_and_save_lose_nothing(gallery):
    def work(number):
        gallery.add(str(number), portraits()[0, 10 + number])
        if number == 3:
            gallery.remove("w")
        gallery.save()
        return gallery.identify(portraits()[0, 10 + number])["label"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == list("01234567")
    assert names_in("a") == "01234567xyz"


def test_a_damaged_calibration_is_set_again(gallery, empty):
    expected, content = gallery.identify(portraits()[1, 0]), (empty / "a").read_bytes()
    cohort = np.load("a")["normalization/cohort0"][0].tobytes()
    (empty / "a").write_bytes(content.replace(cohort, cohort[::-1]))
    assert Gallery.open("a").identify(portraits()[1, 0]) == expected


def test_a_pickle_can_still_be_saved_and_sees_changes_to_its_file(gallery):
    gallery.identify(portraits()[1, 0])
    copy = pickle.loads(pickle.dumps(gallery))
    copy.remove("w")
    copy.save()
    with pytest.raises(ValueError, match="has changed since"):
        pickle.loads(pickle.dumps(gallery)).save()
    assert names_in("a") == "xyz"


FORK = """
    import os, pickle, signal, sys, threading
    import numpy as np
    from fewface import Gallery

    gallery, stop = Gallery(), threading.Event()
    gallery.enroll("photos", method=sys.argv[1])
    # In noise, dlib's quick detector finds no face, so its network runs too.
    probes = ["photos/b/0.png", np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)]
    expected = list(map(gallery.identify, probes))
    assert [answer["label"] for answer in expected] == ["b", None]
    assert list(map(pickle.loads(pickle.dumps(gallery)).identify, probes)) == expected

    def serve():
        while not stop.wait(0.001):
            gallery.identify(probes[0])

    threading.Thread(target=serve).start()
    stop.wait(0.1)
    if os.fork() == 0:
        signal.alarm(120)
        sys.exit(list(map(gallery.identify, probes)) != expected)
    stop.set()
    assert os.wait()[1] == 0
"""


@pytest.mark.parametrize("method", ["robust-cnr", "sface-fusion", "dlib"])
def test_a_gallery_in_use_can_be_pickled_and_forked(empty, method, request):
    write_portraits(empty / "photos", "abcd", photos=[0])
    write_code(empty, serve=FORK)
    models = {}
    if method == "dlib":
        models["FEWFACE_DLIB"] = dlib_weights()
    elif method == "sface-fusion":
        models["FEWFACE_SFACE"] = request.getfixturevalue("sface_weights")
    sh(empty, f"python serve.py {method}", OMP_NUM_THREADS="2", **models)

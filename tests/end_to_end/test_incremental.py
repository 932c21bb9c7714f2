import tempfile
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from support import CNR, SEARCH, accuracies, run_here, write_params, write_photos

CHOICES = {
    "seed": [0, 1],
    "ridge": [[0.01], [0.01, 3], [3]],
    "threshold": [[0], [None, 0.2]],
    "n_clusters": [1, 2],
    "gallery_size": [1, 2],
    "repeats": [1, 2],
    "grid": [1, 4],
    "blends": [0, 2],
    "cell": [8, 16],
    "occlusion": [0, 0.4],
}
EDIT = st.lists(
    st.sampled_from([(name, value) for name, values in CHOICES.items() for value in values]),
    min_size=2,
    max_size=4,
)


def run(folder, choices):
    protocol = {"gallery": "random", "occlusion": {"kind": "block", "fraction": choices["occlusion"]}}
    write_params(
        folder,
        seed=choices["seed"],
        protocols={"p": protocol | {"gallery_size": choices["gallery_size"], "repeats": choices["repeats"]}},
        inputs={
            "patches": {"grid": choices["grid"], "blends": choices["blends"]},
            "hog": {"size": 32, "cell": choices["cell"]},
        },
        methods={
            "cnr": CNR | {"grid": {"ridge": choices["ridge"]}},
            "ann": SEARCH
            | {
                "grid": {
                    "threshold": choices["threshold"],
                    "n_clusters": choices["n_clusters"],
                    "max_iter": 1,
                }
            },
        },
    )
    return run_here(folder)


def test_any_sequence_of_edits_ends_as_a_run_from_scratch(tmp_path, thorough):
    def project():
        return write_photos(Path(tempfile.mkdtemp(dir=tmp_path)) / "photos").parent

    @settings(max_examples=10 if thorough else 3, phases=[Phase.generate])
    @given(st.lists(EDIT, min_size=3, max_size=3))
    def check(edits):
        folder, first = project(), {name: values[0] for name, values in CHOICES.items()}
        run(folder, state := first)
        for edit in edits:
            state = state | dict(edit)
            run(folder, state), run(scratch := project(), state)
            assert accuracies(folder) == accuracies(scratch)
        assert run(folder, first) == []

    check()

"""The hits and false alarms of the check for label errors, and the error rates of `fewface verify`.

It writes reports/likeness.md, and needs dlib and the datasets that `benchmarks.strangers` does.
"""

import click
import numpy as np

from benchmarks.face_samples import load_samples, starter_recognizer
from benchmarks.page import ROOT, markdown_table
from fewface.evaluation.similarity.label_errors import find_label_errors
from fewface.evaluation.similarity.reference_matcher import ReferenceMatcher, reference_matcher_for
from fewface.files.atomic import write_if_changed
from fewface.gallery.verification import verification_threshold

N_SETS = 40  # The number of random sets in which errors are planted.
N_PEOPLE = 20  # The number of people in each set.
N_IMPOSTOR_PAIRS = 2000  # There are a quarter as many genuine pairs.
FAR = 0.01  # The default of `fewface verify`.
CASES = [
    ("dlib", "lfw"),
    ("dlib", "orl-sample"),
    ("dlib", "yaleb"),
    ("robust-cnr", "lfw-158"),
    ("robust-cnr", "faces96"),
    ("robust-cnr", "orl-sample"),
    ("robust-cnr", "yaleb"),
]


def check_random_set(
    matcher: ReferenceMatcher, samples: np.ndarray, photos_by_person: list[np.ndarray], seed: int
) -> list[bool]:
    """Draw a set with two photos per person, plant label errors in it, and return what the check finds.

    The three results are whether the clean set raises a false alarm, whether a photo under the wrong name is
    found, and whether a person under a second name is found.
    """
    rng = np.random.default_rng(seed)
    people = rng.permutation(len(photos_by_person))[:N_PEOPLE]
    drawn = [rng.permutation(photos_by_person[person]) for person in people]
    clean = np.concatenate([photos[:2] for photos in drawn])
    labels = np.repeat(np.arange(N_PEOPLE), 2)
    spare = drawn[0][2:4]  # Two more photos of person 0.
    wrong_name = find_label_errors(matcher, samples[np.r_[clean, spare[0]]], np.r_[labels, 1])
    second_name = find_label_errors(matcher, samples[np.r_[clean, spare]], np.r_[labels, N_PEOPLE, N_PEOPLE])
    false_alarm = any(find_label_errors(matcher, samples[clean], labels))
    return [
        false_alarm,
        wrong_name.misplaced.get(len(clean)) == 0,
        (0, N_PEOPLE) in second_name.duplicate_people,
    ]


def accept_rate(matcher: ReferenceMatcher, samples: np.ndarray, pairs: list[list[int]]) -> float:
    """Return the share of the pairs that `fewface verify` would accept."""
    scores = np.array([matcher.score_pair(samples[pair]) for pair in pairs])
    return float(np.mean(scores > verification_threshold(matcher, FAR)))


def measure_case(method: str, dataset: str) -> dict[str, str]:
    """Return the table row for one method's reference matcher on one dataset."""
    recognizer = starter_recognizer(method)
    matcher = reference_matcher_for(recognizer)
    with_dlib = recognizer.input.is_expensive
    samples, person, has_face, _ = load_samples(dataset, with_dlib)
    photos_by_person = [np.flatnonzero((person == label) & has_face) for label in np.unique(person)]
    photos_by_person = [photos for photos in photos_by_person if len(photos) >= 4]
    checks = [check_random_set(matcher, samples, photos_by_person, seed) for seed in range(N_SETS)]
    false_alarms, wrong_names, second_names = np.sum(checks, axis=0)

    rng = np.random.default_rng(0)
    people = [rng.permutation(len(photos_by_person))[:2] for _ in range(N_IMPOSTOR_PAIRS)]
    genuine = [list(rng.permutation(photos_by_person[a])[:2]) for a, _ in people[: N_IMPOSTOR_PAIRS // 4]]
    impostor = [[rng.choice(photos_by_person[a]), rng.choice(photos_by_person[b])] for a, b in people]
    return {
        "judged by": method if with_dlib else "patches",
        "set": dataset.removesuffix("-158"),
        "stray photo found": f"{wrong_names}/{N_SETS}",
        "second name found": f"{second_names}/{N_SETS}",
        "clean set doubted": f"{false_alarms}/{N_SETS}",
        "`verify`: one person accepted": f"{accept_rate(matcher, samples, genuine):.0%}",
        "two people accepted": f"{accept_rate(matcher, samples, impostor):.1%}",
    }


def main() -> None:
    rows = []
    for case in CASES:
        rows.append(measure_case(*case))
        click.echo(" | ".join(rows[-1].values()), err=True)
    write_if_changed(ROOT / "reports" / "likeness.md", markdown_table(rows) + "\n")


if __name__ == "__main__":
    main()

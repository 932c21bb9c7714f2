"""Estimating how a gallery will treat other photos of its own people."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewface.errors import InputError
from fewface.recognition.impostors import place_within_person
from fewface.recognition.recognizer import Calibration, FittedRecognizer, Samples

# These bound the time of holding out enrolled photos. Each round needs a fit.
_N_ROUNDS = 4
_MAX_HELD_OUT = 200  # The number of photos in all rounds together.


class ValidationSet(NamedTuple):
    """Photos that are not enrolled: samples of enrolled people with their names, and samples of strangers."""

    samples: Samples
    names: list[str]
    strangers: Samples
    detection_rate: float  # The share of enrolled people's photos in which a face was found.


class Validation(NamedTuple):
    """The shares of `n` photos that were identified correctly, and rejected, at the gallery's threshold."""

    n: int
    tpir: float
    rejected: float
    used_probes: bool  # Otherwise, enrolled photos were held out in turn.

    def __str__(self) -> str:
        photos = "probes" if self.used_probes else "photos that were held out in turn"
        return (
            f"Of its own people's other photos, expect {self.tpir:.0%} to be identified correctly and "
            f"{self.rejected:.0%} to be rejected (from {self.n:,} {photos})."
        )


def validate(fitted: FittedRecognizer, probes: ValidationSet | None) -> Validation | None:
    """Identify the probes or, without any, held-out enrolled photos. Return None if there are neither."""
    used_probes = bool(probes and probes.names)
    if used_probes:
        assert probes
        index = {name: number for number, name in enumerate(fitted.people)}
        rounds = [(fitted.identify(probes.samples), np.array([index[name] for name in probes.names]))]
    else:
        try:
            rounds = [
                (_refitted_without(fitted, rows).identify(fitted.samples[rows]), fitted.labels[rows])
                for rows in _held_out_rows(fitted.labels)
            ]
        except InputError:  # The method needs all the photos.
            return None
    if not rounds:
        return None
    answers, truth = map(np.concatenate, zip(*rounds, strict=True))
    accepted, correct = answers >= 0, answers == truth
    detected = probes.detection_rate if probes else 1
    return Validation(len(accepted), detected * correct.mean(), 1 - detected * accepted.mean(), used_probes)


def highest_possible_tpir(fitted: FittedRecognizer, probes: ValidationSet | None) -> float:
    """Return the TPIR if no photo were rejected, which `validate` cannot exceed at any threshold."""
    accepts_all = Calibration(threshold=-np.inf, normalizer=None, check_score=0)
    validation = validate(replace(fitted, calibration=accepts_all), probes)
    return validation.tpir if validation else 1


def _held_out_rows(labels: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each round. A round takes at most one photo of a person who has several."""
    counts, place = np.bincount(labels), place_within_person(labels)
    n_rounds = 1 if len(counts) >= _N_ROUNDS * _MAX_HELD_OUT else _N_ROUNDS
    spare = np.flatnonzero((counts[labels] > 1) & (place < n_rounds))
    spare = np.random.default_rng(0).permutation(spare)[:_MAX_HELD_OUT]
    round_of = (labels + place)[spare] % n_rounds
    return [spare[round_of == number] for number in np.unique(round_of)]


def _refitted_without(fitted: FittedRecognizer, rows: np.ndarray) -> FittedRecognizer:
    names = [fitted.people[label] for label in np.delete(fitted.labels, rows)]
    refitted = fitted.recognizer.fit(np.delete(fitted.samples, rows, axis=0), names)
    return replace(refitted, calibration=fitted.calibration)

"""Choosing the method and hyperparameters for a gallery."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from fewface.config.checks import build_checked_model
from fewface.config.grid_points import expand_grid
from fewface.config.params import ParamsFile
from fewface.errors import InputError, suggest
from fewface.features.base import Input
from fewface.gallery.contents import GalleryContents
from fewface.gallery.enroll.validation import Validation, ValidationSet, highest_possible_tpir, validate
from fewface.recognition.recognizer import Recognizer, UnsuitableMethod
from fewface.recognition.self_test import tested_input

_MAX_PEOPLE, _MAX_PHOTOS = 100, 500  # Methods are compared on a sample of at most this size.


class Candidate(NamedTuple):
    """The gallery that one method at one setting would give, and the photos that can test it."""

    gallery: GalleryContents
    probes: ValidationSet | None = None
    notes: tuple[str, ...] = ()  # What the user should know about the photos.
    added: tuple[str, ...] = ()  # The file names of the new photos, which are the gallery's last samples.
    validation: Validation | None = None

    def calibrated(self) -> "Candidate":
        """Return the candidate with its threshold, and its validation at that threshold."""
        if self.gallery.calibration:
            return self
        strangers = self.probes.strangers if self.probes else None
        gallery, fitted = self.gallery.calibrated(self.gallery.fit(), strangers)
        validation = None if gallery.threshold is None else validate(fitted, self.probes)
        return self._replace(gallery=gallery, validation=validation)


def list_recognizers(file: ParamsFile, method: str | None) -> list[Recognizer]:
    """Return every grid point of the named method, or of all methods that are set up, in the file's order."""
    params = file.params
    if method is not None and method not in params.methods:
        raise InputError(f"There is no method {method!r}. {suggest(method, params.methods)}")
    recognizers = []
    for name in [method] if method else params.methods:
        for point in expand_grid(file, name):
            if any(part.view == "rows" for part in point.input.parts):
                continue
            if not all(_is_set_up(part, file.folder, required=bool(method)) for part in point.input.parts):
                continue
            build_checked_model(point, file)
            spec = tested_input(point.input, file.folder)
            weights = spec.weights_digest(file.folder)
            recognizers.append(
                Recognizer(name, point.recipe, spec, file.folder.absolute(), params.seed, weights)
            )
    if not recognizers:
        which = f"{method} is not" if method else f"None of the methods of {file.path} is"
        raise InputError(f"{which} set up for photos. A method of ready-made vectors cannot be enrolled.")
    return recognizers


def select_best(candidates: list[Candidate]) -> tuple[Candidate, str]:
    """Return the calibrated candidate with the highest TPIR at the stated rate, and the reason for it.

    If several score within one standard error of the best, the one listed first is used.
    """
    if len(candidates) == 1:
        return candidates[0].calibrated(), "as asked"
    tested: list[tuple[Candidate, Candidate]] = []
    refusals = []
    for candidate in tqdm(candidates, "comparing methods", unit="setting", delay=3, mininterval=3):
        sample = _subsampled(candidate)
        tpirs = [result.validation.tpir for _, result in tested if result.validation]
        try:
            # Calibration takes most of the time, so it is skipped where an earlier candidate is sure to win.
            if tpirs and highest_possible_tpir(sample.gallery.fit(), sample.probes) <= max(tpirs):
                continue
            result = sample.calibrated()
        except UnsuitableMethod as refusal:
            refusals.append(str(refusal))
            continue
        tested.append((result if sample is candidate else candidate, result))
        if result.gallery.threshold is not None and (
            result.validation is None or result.validation.tpir == 1
        ):
            break  # No later candidate can be shown to be better.
    if not tested:
        raise UnsuitableMethod("\n".join(["Nothing was enrolled.", *dict.fromkeys(refusals)]))
    validated = [(candidate, result.validation) for candidate, result in tested if result.validation]
    if not validated:
        usable = (candidate for candidate, result in tested if result.gallery.threshold is not None)
        reason = (
            f"the first of {len(candidates)} settings, since nobody has a second photo to compare them on"
        )
        return next(usable, tested[0][0]).calibrated(), reason
    n = validated[0][1].n
    best = max(validation.tpir for _, validation in validated)
    smoothed = (best * n + 1) / (n + 2)  # This keeps the standard error above zero at 0% and 100%.
    enough = best - math.sqrt(smoothed * (1 - smoothed) / n)
    chosen = next(candidate for candidate, validation in validated if validation.tpir >= enough)
    return chosen.calibrated(), f"the best of {len(candidates)} settings on these photos"


def _is_set_up(spec: Input, folder: Path, required: bool) -> bool:
    """Return whether an input's model files are present. Only an optional input may lack them."""
    try:
        spec.model_files(folder)
    except InputError:
        if required or not spec.optional:
            raise
        return False
    return True


def _subsampled(candidate: Candidate) -> Candidate:
    """Return a sample of a large gallery's people, preferring those who have a photo to be tested on."""
    gallery, probes, people = candidate.gallery, candidate.probes, candidate.gallery.people
    counts = np.bincount(gallery.labels)
    probed = set(probes.names if probes else ())
    size = min(_MAX_PEOPLE, max(_MAX_PEOPLE // 5, int(_MAX_PHOTOS / counts.mean())))
    if len(people) <= size:
        return candidate
    shuffled = np.random.default_rng(0).permutation(len(people))
    order = sorted(shuffled, key=lambda person: (people[person] not in probed, counts[person] < 2))
    kept = {people[person] for person in order[:size]}
    if probes:
        rows = [row for row, name in enumerate(probes.names) if name in kept][:_MAX_PHOTOS]
        names = [probes.names[row] for row in rows]
        probes = ValidationSet(
            probes.samples[rows], names, probes.strangers[:_MAX_PHOTOS], probes.detection_rate
        )
    return candidate._replace(gallery=gallery.only(kept), probes=probes)

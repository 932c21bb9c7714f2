"""Choosing the method for a gallery."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from fewface.config.checks import checked
from fewface.config.params import ParamsFile
from fewface.config.points import points_of
from fewface.errors import InputError, suggest
from fewface.features.base import Input
from fewface.gallery.calibration import calibrated
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.identifier import Identifier, Unfit
from fewface.gallery.trial import Probes, Trial, tried

_MAX_PEOPLE, _MAX_PHOTOS = 100, 500  # that methods are compared on


class Draft(NamedTuple):
    """A gallery as one method would have it, and what the user should know of its photos."""

    gallery: Enrolled
    probes: Probes | None
    notes: list[str]
    names: list[str]  # of the photos that have been added, which are the last
    trial: Trial | None = None

    def finished(self) -> "Draft":
        """With its threshold, and its trial at that threshold."""
        if self.gallery.calibration:
            return self
        fitted = self.gallery.fit()
        gallery = calibrated(self.gallery, fitted, self.probes.strangers if self.probes else None)
        trial = None if gallery.threshold is None else tried(gallery, fitted, self.probes)
        return self._replace(gallery=gallery, trial=trial)


def candidates(file: ParamsFile, method: str | None) -> list[Identifier]:
    """Every grid point of the named method, or of all that are set up, in the file's order."""
    params = file.params
    if method is not None and method not in params.methods:
        raise InputError(f"There is no method {method!r}. {suggest(method, params.methods)}")
    found = []
    for name in [method] if method else params.methods:
        for point in points_of(file, name):
            if any(part.view == "rows" for part in point.input.parts):
                continue
            if not all(_is_set_up(part, file.folder, needed=bool(method)) for part in point.input.parts):
                continue
            checked(point, file)
            weights = point.input.weights_digest(file.folder)
            folder = file.folder.absolute()
            found.append(Identifier(name, point.recipe, point.input, folder, params.seed, weights))
    if not found:
        which = f"{method} is not" if method else f"None of the methods of {file.path} is"
        raise InputError(f"{which} set up for photos. A method of ready-made vectors cannot be enrolled.")
    return found


def _is_set_up(spec: Input, folder: Path, needed: bool) -> bool:
    try:
        spec.model_files(folder)
    except InputError:
        if needed or not spec.optional:
            raise
        return False
    return True


def best_of(drafts: list[Draft]) -> tuple[Draft, str]:
    """The one that names most photos rightly at the stated rate, and why. It comes finished.

    A lead that may be luck does not count, so an earlier one within a standard error wins.
    """
    tested, refusals = [], []
    for draft in tqdm(drafts, "comparing methods", delay=2, leave=False, disable=len(drafts) == 1 or None):
        try:
            test = _usable((_smaller(draft) if len(drafts) > 1 else draft).finished())
        except Unfit as refusal:
            refusals.append(str(refusal))
            continue
        tested.append((test if test.gallery.labels is draft.gallery.labels else draft, test))
        if test.gallery.threshold is not None and (test.trial is None or test.trial.right == 1):
            break  # no later one can be shown to be better
    if not tested:
        raise Unfit("\n".join(["Nothing was enrolled.", *dict.fromkeys(refusals)]))
    trials = [(draft, test.trial) for draft, test in tested if test.trial]
    if trials:
        n, best = trials[0][1].n, max(trial.right for _, trial in trials)
        share = (best * n + 1) / (n + 2)
        enough = best - math.sqrt(share * (1 - share) / n)
        chosen = next(draft for draft, trial in trials if trial.right >= enough)
        why = f"the best of {len(drafts)} on these photos"
    else:
        chosen = next((draft for draft, test in tested if test.gallery.threshold is not None), tested[0][0])
        why = "the first choice, since there are too few photos to compare methods"
    return _usable(chosen.finished()), "as asked" if len(drafts) == 1 else why


def _usable(draft: Draft) -> Draft:
    calibration = draft.gallery.calibration
    if calibration and calibration.blind:
        raise Unfit(f"It could name nobody: {calibration.why}.")
    return draft


def _smaller(draft: Draft) -> Draft:
    """A sample of the people of a large gallery. Those who can be tested come first."""
    gallery, probes = draft.gallery, draft.probes
    counts, probed = np.bincount(gallery.numbers), set(probes.labels if probes else ())
    size = min(_MAX_PEOPLE, max(_MAX_PEOPLE // 5, int(_MAX_PHOTOS / counts.mean())))
    if len(counts) <= size:
        return draft
    shuffled = np.random.default_rng(0).permutation(len(counts))
    order = sorted(shuffled, key=lambda who: (gallery.people[who] not in probed, counts[who] < 2))
    gallery = gallery.only({gallery.people[who] for who in order[:size]})
    if probes:
        kept = [i for i, label in enumerate(probes.labels) if label in gallery.people][:_MAX_PHOTOS]
        labels = [probes.labels[i] for i in kept]
        probes = Probes(probes.samples[kept], labels, probes.strangers[:_MAX_PHOTOS], probes.found)
    return draft._replace(gallery=gallery, probes=probes)

"""What a gallery holds. An edit makes a new `GalleryContents`, so a failed edit changes nothing."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.errors import InputError
from fewface.evaluation.identification.open_set import DEFAULT_FPIR
from fewface.recognition.calibration import calibrate
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Calibration, FittedRecognizer, Recognizer, Samples

# A check score counts as unchanged within either of these tolerances, which allow for rounding.
_RELATIVE_TOLERANCE = 1e-4
_ABSOLUTE_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class GalleryContents:
    """The enrolled samples, with the name of each one's person, and the settings that made them."""

    recognizer: Recognizer
    preprocessor: Preprocessor
    names: list[str]  # The person of each sample.
    samples: Samples
    rate: float = DEFAULT_FPIR  # The limit on the false-positive identification rate (FPIR).
    calibration: Calibration | None = None  # None after an edit, until the gallery is next used.
    scorer: Any = None  # The method's fitted scorer, if it has one. `fit` checks it before using it.
    fingerprint: NDArray[np.float32] | None = None  # The output of a user's feature function on fixed faces.
    partial_weights: bool = False  # Whether the model's digest may lack its external weight files.

    @property
    def people(self) -> list[str]:
        """Return the distinct names, sorted."""
        return sorted(set(self.names))

    @property
    def labels(self) -> NDArray[np.int64]:
        """Return each sample's index in `people`."""
        index = {name: number for number, name in enumerate(self.people)}
        return np.array([index[name] for name in self.names])

    @property
    def threshold(self) -> float | None:
        """Return the score that a match must exceed, or None if no threshold is set."""
        return self.calibration.threshold if self.calibration else None

    @property
    def foreign_code(self) -> list[str]:
        """Return the import paths of the code from outside fewface that the gallery runs."""
        return self.recognizer.foreign_code + self.preprocessor.foreign_code

    def edited(self, **changes: Any) -> "GalleryContents":
        """Return a copy with these changes, and without anything that was fitted or calibrated before."""
        return replace(self, calibration=None, scorer=None, **changes)

    def only(self, people: set[str]) -> "GalleryContents":
        """Return the gallery as if nobody but these people had ever been enrolled."""
        kept = [row for row, name in enumerate(self.names) if name in people]
        return self.edited(names=[self.names[row] for row in kept], samples=self.samples[kept])

    def fit(self) -> FittedRecognizer:
        """Return the fitted recognizer, reusing the stored scorer and calibration where they are still valid.

        The code may have changed since they were stored, and the calibration's check score reveals that. If
        the stored scorer fails or gives another score, the method is fitted again from the samples. If that
        fit gives another score too, it is returned without a calibration.
        """
        calibration = self.calibration
        if calibration and self.scorer:
            stored = self.recognizer.fit(self.samples, self.names, self.scorer)
            with suppress(InputError):  # The recognizer turns any failure of the scorer into this error.
                if _gives_check_score(stored, calibration):
                    return replace(stored, calibration=calibration)
        fitted = self.recognizer.fit(self.samples, self.names)
        if calibration and _gives_check_score(fitted, calibration):
            return replace(fitted, calibration=calibration)
        return fitted

    def calibrated(
        self, fitted: FittedRecognizer, strangers: Samples | None = None
    ) -> tuple["GalleryContents", FittedRecognizer]:
        """Calibrate the result of `fit`. Return a gallery that stores the calibration, and the recognizer.

        `strangers` are samples of people outside the gallery, which can only raise the threshold.
        """
        allows_uncropped = self.preprocessor.crop != "detect"
        fitted = calibrate(fitted, self.rate, allows_uncropped, strangers)
        # A user's code may be edited at any time, so its method is always fitted again.
        scorer = None if self.recognizer.foreign_code else fitted.estimator.storable_scorer
        return replace(self, calibration=fitted.calibration, scorer=scorer), fitted

    def without_caches(self) -> "GalleryContents":
        """Return a copy that has not loaded any model or detector, and so can be pickled."""
        calibration = self.calibration
        if calibration and calibration.normalizer:
            calibration = calibration._replace(normalizer=replace(calibration.normalizer))
        return replace(
            self,
            recognizer=replace(self.recognizer),
            preprocessor=replace(self.preprocessor),
            calibration=calibration,
        )


def _gives_check_score(fitted: FittedRecognizer, calibration: Calibration) -> bool:
    """Return whether the recognizer scores the fixed probe as the calibrated one did."""
    return math.isclose(
        fitted.check_score(),
        calibration.check_score,
        rel_tol=_RELATIVE_TOLERANCE,
        abs_tol=_ABSOLUTE_TOLERANCE,
    )

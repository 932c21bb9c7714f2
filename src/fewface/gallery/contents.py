"""What a gallery holds. An edit makes a new `GalleryContents`, so a failed edit changes nothing."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.identification.open_set import DEFAULT_RATE
from fewface.recognition.calibration import calibrate
from fewface.recognition.preprocessing.preprocessor import Preprocessor
from fewface.recognition.recognizer import Calibration, FittedRecognizer, Recognizer, Samples


@dataclass(frozen=True, eq=False)
class GalleryContents:
    """The enrolled samples, with the name of each one's person, and the settings that made them."""

    recognizer: Recognizer
    preprocessor: Preprocessor
    names: list[str]
    samples: Samples
    rate: float = DEFAULT_RATE  # The stated false-positive identification rate.
    calibration: Calibration | None = None  # None after an edit, until the gallery is next used.
    scorer: Any = None  # The fitted method, if it consists of arrays that the file can hold.
    fingerprint: NDArray[np.float32] | None = None  # A user's feature function's output for fixed faces.
    partial_weights: bool = False  # Whether the model's digest may lack its external weight files.

    @property
    def people(self) -> list[str]:
        return sorted(set(self.names))

    @property
    def labels(self) -> NDArray[np.int64]:
        """Return each sample's index in `people`."""
        index = {name: number for number, name in enumerate(self.people)}
        return np.array([index[name] for name in self.names])

    @property
    def threshold(self) -> float | None:
        return self.calibration.threshold if self.calibration else None

    @property
    def foreign_code(self) -> list[str]:
        return self.recognizer.foreign_code + self.preprocessor.foreign_code

    def edited(self, **changes: Any) -> "GalleryContents":
        """Return a copy with these changes, and without anything that was fitted or calibrated before."""
        return replace(self, calibration=None, scorer=None, **changes)

    def only(self, people: set[str]) -> "GalleryContents":
        """Return the gallery as if nobody else had ever been enrolled."""
        kept = [row for row, name in enumerate(self.names) if name in people]
        return self.edited(names=[self.names[row] for row in kept], samples=self.samples[kept])

    def fit(self) -> FittedRecognizer:
        """Return the fitted recognizer, with the stored calibration if the method scores as it did."""
        fitted = self.recognizer.fit(self.samples, self.names, self.scorer)
        if self.calibration is None:
            return fitted
        is_current = math.isclose(
            fitted.check_score(), self.calibration.check_score, rel_tol=1e-4, abs_tol=1e-7
        )
        return replace(fitted, calibration=self.calibration) if is_current else fitted

    def calibrated(
        self, fitted: FittedRecognizer, strangers: Samples | None = None
    ) -> tuple["GalleryContents", FittedRecognizer]:
        """Calibrate the result of `fit`, and return it with a gallery that stores the calibration."""
        fitted = calibrate(fitted, self.rate, self.preprocessor.crop != "detect", strangers)
        # A user's code may be edited at any time, so its method is always fitted again.
        scorer = None if self.recognizer.foreign_code else fitted.estimator.bare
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

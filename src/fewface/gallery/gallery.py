"""`fewface.Gallery`, on which the gallery commands are built."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from natsort import natsorted
from tqdm import tqdm

from fewface.datasets.listing.names import loose_name_key
from fewface.errors import InputError, reraise_as_input_error, suggest
from fewface.files.guard import KnownFiles, locked
from fewface.gallery.compatibility import checked_for_compatibility
from fewface.gallery.contents import GalleryContents
from fewface.gallery.enroll.options import EnrollOptions
from fewface.gallery.identification import Answer, PhotoIdentifier, Unreadable
from fewface.gallery.images import ByPerson, Image, as_photos, expand_folders, to_path
from fewface.gallery.locks import fork_safe_lock
from fewface.gallery.messages import THRESHOLD_SOURCE, size_line, threshold_line
from fewface.gallery.storage.file import delete_gallery, read_gallery, write_gallery
from fewface.recognition.recognizer import Calibration, FittedRecognizer, UnsuitableMethod

PathLike = str | os.PathLike[str]


class Gallery:
    """Enrolled people, a method, and a threshold that rejects strangers. A new gallery is empty.

    A photo is a path, an open binary file or its bytes, a PIL image, or a ``uint8`` array in RGB or grey.
    Changes stay in memory until `save`, and each returns the sentences that its command would print. Bad
    input raises a `ValueError` that says how to fix it. Threads may share a gallery, and take turns. It can
    be forked and pickled.
    """

    def __init__(self) -> None:
        self._contents: GalleryContents | None = None
        self._fitted: FittedRecognizer | None = None
        self._path: Path | None = None  # The file that was opened or, for a new gallery, first saved.
        self._files = KnownFiles()
        self._trusted = True
        self._calibration_is_unsaved = False
        self._lock = fork_safe_lock()

    @classmethod
    def open(cls, path: PathLike, trust_code: bool = False) -> Self:
        """Read a gallery file. Without `trust_code`, one that names outside code can only be listed."""
        gallery = cls()
        path = to_path(path)
        gallery._path = path.resolve()
        gallery._files = gallery._files.including(path)
        gallery._contents = read_gallery(path)
        gallery._trusted = trust_code or not gallery._contents.foreign_code
        return gallery

    @property
    def people(self) -> dict[str, int]:
        """Return each name with its number of photos."""
        contents = self._contents
        return dict(natsorted(Counter(contents.names if contents else ()).items()))

    def describe(self) -> dict[str, Any]:
        """Return who is in the gallery and how it was made. This runs no model and no outside code."""
        with self._lock:
            contents, people = self._require_contents(), self.people
        recognizer = contents.recognizer
        return {
            "people": people,
            "method": recognizer.name,
            **recognizer.recipe.model_dump(),
            "input": recognizer.input.settings(),
            "weights_sha256": recognizer.weights.split("+") if recognizer.weights else [],
            "crop": contents.preprocessor.crop,
            "detector": contents.preprocessor.detector,
            "false_positive_rate": contents.rate,
            "threshold": contents.threshold,
            "threshold_from": None if contents.threshold is None else THRESHOLD_SOURCE,
            "outside_code": contents.foreign_code,
        }

    def enroll(
        self,
        photos: PathLike | ByPerson | None = None,
        *,
        method: str | None = None,
        params: PathLike | None = None,
        false_positive_rate: float | None = None,
        pattern: str | None = None,
        crop: Literal["auto", "detect", "none"] | None = None,
        detector: str | None = None,
    ) -> list[str]:
        """Add a folder, a manifest, or a dictionary from names to photos, and set the threshold.

        The keywords are the options of ``fewface enroll``. The first call chooses the method.
        """
        if isinstance(photos, str | os.PathLike):
            to_path(photos)  # It refuses text that cannot be a path.
        options = EnrollOptions(
            method, to_path(params) if params else None, false_positive_rate, pattern, crop, detector
        )
        return self._enroll(photos, options, calibrate=True)

    def add(self, person: str, *photos: Image) -> list[str]:
        """Add photos of one person. The threshold is set when it is next needed."""
        return self._enroll({person: photos}, EnrollOptions(), calibrate=False)

    def remove(self, *people: str) -> list[str]:
        """Remove everyone whose name looks like one of these.

        A name that is not in the gallery raises an error, after the others have been removed.
        """
        with self._lock:
            wanted = set(map(loose_name_key, people))
            removed = [person for person in self.people if loose_name_key(person) in wanted]
            if removed:
                remaining = self.people.keys() - removed
                self._contents = self._require_contents().only(remaining) if remaining else None
                self._fitted = None
        lines = [f"Removed {'; '.join(removed)}."] if removed else []
        if absent := [
            person for person in people if loose_name_key(person) not in map(loose_name_key, removed)
        ]:
            lines += [
                f"{name!r} is not in the gallery. {suggest(name, self.people)[:500]}" for name in absent
            ]
            raise InputError("\n".join(lines))
        return lines

    def save(self, path: PathLike | None = None, overwrite: bool = False) -> list[str]:
        """Write the gallery, by default to the file that it was opened from or first saved to.

        Replacing another gallery needs `overwrite`. A file that is no gallery, or that has changed since this
        object read or wrote it, is never replaced. If nobody is left, the gallery's own file is deleted.
        """
        with self._lock:
            target = self._path if path is None else to_path(path)
            if target is None:
                raise InputError("This gallery has no file yet. Give `save` a path.")
            with locked(target):
                self._require_replaceable(target, overwrite)
                if self._contents is None and target in self._files:
                    delete_gallery(target)
                    self._files = self._files.including(target)
                    return [f"Nobody is left, so {target} is gone."]
                # This comes before the method runs, so that no failure can keep a removed person in the file.
                contents = self._write(target)
                if contents.calibration is None:
                    try:
                        with reraise_as_input_error(contents.recognizer.name):
                            self._calibrated_recognizer()
                    except InputError as error:
                        return [
                            size_line(contents, target),
                            f"Its threshold is left for the next use to set. {error}",
                        ]
                    contents = self._write(target)
        return [size_line(contents, target), threshold_line(contents)]

    def identify(self, image: Image, closed_set: bool = False) -> Answer:
        """Identify a photo's main face. With `closed_set`, the nearest person is named, however far."""
        with self._lock:
            return self._identifier(closed_set, all_faces=False).identify(image)[0]

    def identify_all(self, image: Image, closed_set: bool = False) -> list[Answer]:
        """Return an answer for each face, the main one first. No two faces get the same name.

        A photo without a face gets one answer that says so.
        """
        with self._lock:
            return self._identifier(closed_set, all_faces=True).identify(image)

    def identify_many(self, images: PathLike | Iterable[Image], closed_set: bool = False) -> list[Answer]:
        """Identify the main face of each photo, on all cores, with a progress bar in a terminal.

        `images` is a folder or any iterable of photos. The answers are in the same order, and a photo that
        cannot be decoded gets the status "unreadable".
        """
        if isinstance(images, str | os.PathLike):
            images = list(expand_folders([os.fspath(to_path(images))]))
        results = self.identify_each(as_photos(images), closed_set)
        return [result.answer if isinstance(result, Unreadable) else result[0] for result in results]

    def identify_each(
        self, images: Iterable[Image], closed_set: bool = False, all_faces: bool = False
    ) -> Iterator[list[Answer] | Unreadable]:
        """Yield each photo's answers as they are ready, or why it is unreadable. See `identify_many`."""
        results = self._identifier(closed_set, all_faces).identify_each(images)
        total = len(images) if isinstance(images, Sized) else None
        yield from tqdm(results, total=total, unit="photo", delay=1, leave=False, disable=None)

    def caveats(self) -> list[str]:
        """Return what to know about the threshold before relying on `identify`."""
        with self._lock:
            if len(self._calibrated_recognizer().people) < 2:
                return []
            contents = self._require_contents()
            lines = [threshold_line(contents)] if contents.threshold is None else []
            if self._calibration_is_unsaved:
                lines.append(
                    "The threshold was set again for this call. `fewface enroll --gallery FILE` stores it."
                )
            return lines

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.people):,} people>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            contents = self._contents.without_caches() if self._contents else None
            return vars(self) | {"_contents": contents, "_fitted": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=fork_safe_lock())

    def _enroll(
        self, photos: PathLike | ByPerson | None, options: EnrollOptions, calibrate: bool
    ) -> list[str]:
        with self._lock:
            from fewface.gallery.enroll.enrollment import enroll  # It is slow to import.

            old = self._require_trusted() if self._contents or photos is None else None
            self._contents, lines = enroll(old, photos, options, calibrate)
            self._fitted = None
            self._trusted = True
            self._calibration_is_unsaved = False
            return lines

    def _identifier(self, closed_set: bool, all_faces: bool) -> PhotoIdentifier:
        with self._lock:
            fitted = self._calibrated_recognizer()
            return PhotoIdentifier(
                self._require_contents().preprocessor, fitted, self._lock, closed_set, all_faces
            )

    def _calibrated_recognizer(self) -> FittedRecognizer:
        """Return the recognizer, which is checked, fitted and if need be calibrated on first use."""
        if self._fitted is None:
            contents = checked_for_compatibility(self._require_trusted())
            try:
                fitted = contents.fit()
            except InputError as error:
                advice = "If too few people are left for it, enroll more, or choose another --method."
                raise InputError(f"{error}\n{advice}") from error
            if fitted.calibration is None:
                try:
                    contents, fitted = contents.calibrated(fitted)
                except UnsuitableMethod as error:  # It can still be used closed-set.
                    unset = Calibration(None, None, fitted.check_score(), str(error).rstrip("."))
                    contents = replace(contents, calibration=unset)
                self._calibration_is_unsaved = True
            self._contents, self._fitted = contents, fitted
        return self._fitted

    def _write(self, target: Path) -> GalleryContents:
        contents = self._require_contents()
        write_gallery(contents, target)
        self._path = self._path or target.resolve()
        self._files = self._files.including(target)
        self._calibration_is_unsaved = False
        return contents

    def _require_replaceable(self, target: Path, overwrite: bool) -> None:
        self._files.require_unchanged(target)
        if target.exists() and target not in self._files:
            read_gallery(target)  # It refuses a file that is no gallery.
            if not overwrite:
                raise InputError(
                    f"{target} is another gallery, and was left as it is. To replace it, pass overwrite=True."
                )

    def _require_contents(self) -> GalleryContents:
        if self._contents is None:
            raise InputError("The gallery is empty. Enroll someone first.")
        return self._contents

    def _require_trusted(self) -> GalleryContents:
        if not self._trusted:
            code = ", ".join(map(repr, self._require_contents().foreign_code))
            raise InputError(
                f"The gallery runs code from outside fewface: {code}. "
                "If you trust whoever made it, add --trust-code, or trust_code=True in Python."
            )
        return self._require_contents()

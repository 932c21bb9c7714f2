"""`fewface.Gallery`, on which the gallery commands rest."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from natsort import natsorted

from fewface.datasets.names import plain_name
from fewface.errors import InputError, blamed_on, suggest
from fewface.gallery import storage
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.images import ByPerson, Image, path_of, source_of
from fewface.gallery.lookup import Answer, Lookup
from fewface.gallery.sameness import verified
from fewface.gallery.wishes import Wishes
from fewface.gallery.wording import holds, threshold_line
from fewface.imaging.decode import FINE_SIDE, read_photo

Place = str | os.PathLike[str]


class Gallery:
    """People, a method, and a threshold that turns strangers away. A new one is empty.

    A photo is a path, the bytes of an image file, or a ``uint8`` array in RGB or grey. Changes stay in memory
    until `save`, and each returns the sentences that its command would print. What the caller can mend
    raises a `ValueError` that says how. Use a gallery from one thread at a time.
    """

    def __init__(self) -> None:
        self._enrolled: Enrolled | None = None
        self._lookup: Lookup | None = None
        self._file: storage.Seen | None = None
        self._trusted = True

    @classmethod
    def open(cls, path: Place, trust_code: bool = False) -> Self:
        """Without `trust_code`, a gallery that names code outside fewface can be listed, and not used."""
        gallery, path = cls(), Path(path).expanduser()
        gallery._file = storage.Seen.at(path)
        gallery._enrolled = storage.read(path)
        gallery._trusted = trust_code or not gallery._enrolled.foreign_code
        return gallery

    @property
    def people(self) -> dict[str, int]:
        """Each name, with its number of photos."""
        return dict(natsorted(Counter(self._enrolled.labels if self._enrolled else ()).items()))

    def describe(self) -> dict[str, Any]:
        """Who is in the gallery, and how it was made. This runs no model and no code that it names."""
        own = self._filled()
        identifier, calibration = own.identifier, own.calibration
        return {
            "people": self.people,
            "method": identifier.name,
            **identifier.recipe.model_dump(),
            "input": identifier.input.settings(),
            "weights_sha256": identifier.weights.split("+") if identifier.weights else [],
            "crop": own.framing.crop,
            "detector": own.framing.detector,
            "false_positive_rate": own.rate,
            "threshold": own.threshold,
            "threshold_from": calibration.why if calibration and own.threshold is not None else None,
            "outside_code": own.foreign_code,
        }

    def enroll(
        self,
        photos: Place | ByPerson | None = None,
        *,
        method: str | None = None,
        params: Place | None = None,
        false_positive_rate: float | None = None,
        pattern: str | None = None,
        crop: Literal["auto", "detect", "none"] | None = None,
        detector: str | None = None,
    ) -> list[str]:
        """Add a folder, a manifest, or a dictionary from names to a photo or several, and set the threshold.

        The keywords are the options of ``fewface enroll``. The first call decides framing and method.
        """
        wishes = Wishes(
            method, Path(params) if params else None, false_positive_rate, pattern, crop, detector
        )
        return self._join(photos, wishes, finish=True)

    def add(self, person: str, *photos: Image) -> list[str]:
        """Add photos of one person. The threshold is set when it is next needed."""
        return self._join({person: photos}, Wishes(), finish=False)

    def remove(self, *people: str) -> list[str]:
        """Remove everyone whose name looks like one of these.

        A name that is not there is an error, which is raised once the others are gone.
        """
        doomed = set(map(plain_name, people))
        gone = [person for person in self.people if plain_name(person) in doomed]
        if gone:
            left = self.people.keys() - gone
            self._enrolled, self._lookup = self._filled().only(left) if left else None, None
        lines = [f"Removed {'; '.join(gone)}."] if gone else []
        if absent := [person for person in people if plain_name(person) not in map(plain_name, gone)]:
            lines += [f"{who!r} is not in the gallery. {suggest(who, self.people)[:500]}" for who in absent]
            raise InputError("\n".join(lines))
        return lines

    def save(self, path: Place | None = None) -> list[str]:
        """Write the file, by default the one that was opened. If nobody is left, that one is deleted.

        It never replaces a file that is no gallery, or the one that was opened if that has changed since.
        """
        if path is None and self._file is None:
            raise InputError("Say where to save this gallery.")
        target = self._file.path if self._file and path is None else Path(path or "").expanduser()
        shown = target if path is None else path
        with storage.locked(target):
            is_own = storage.require_replaceable(target, self._file)
            if self._enrolled is None and is_own:
                storage.delete(target)
                self._file = None
                return [f"Nobody is left, so {shown} is gone."]
            # Before the method runs, so that nothing it does can keep anyone in the file.
            self._file, last = storage.save(own := self._filled(), target), None
            try:
                if own.calibration is None:
                    with blamed_on(own.identifier.name):
                        self._enrolled = own = self._ready().current
                    self._file = storage.save(own, target)
            except InputError as error:
                last = f"Its threshold is left for the next use to set. {error}"
        return [holds(own, str(shown)), last or threshold_line(own)]

    def identify(self, image: Image, closed_set: bool = False) -> Answer:
        """The answer for a photo's main face. With `closed_set` it names the nearest person, however far."""
        return self._answers(image, closed_set, all_faces=False)[0]

    def identify_all(self, image: Image, closed_set: bool = False) -> list[Answer]:
        """An answer for each face, the main one first. A photo without a face has one answer that says so."""
        return self._answers(image, closed_set, all_faces=True)

    def caveats(self) -> list[str]:
        """What to know of the threshold before relying on `identify`."""
        lookup = self._ready()
        if len(lookup.gallery.people) < 2:
            return []
        lines = [threshold_line(lookup.current)] if lookup.current.threshold is None else []
        if lookup.current.calibration is not self._filled().calibration:
            lines.append(
                "The threshold was set anew for this call. `fewface enroll --gallery FILE` stores it."
            )
        return lines

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.people):,} people>"

    def _answers(self, image: Image, closed_set: bool, all_faces: bool) -> list[Answer]:
        lookup = self._ready()
        return lookup.answers(read_photo(source_of(image), FINE_SIDE), path_of(image), closed_set, all_faces)

    def _join(self, photos: Place | ByPerson | None, wishes: Wishes, finish: bool) -> list[str]:
        from fewface.gallery.enrolment import enrolled_with  # slow to import

        old = self._usable() if self._enrolled or photos is None else None
        self._enrolled, lines = enrolled_with(old, photos, wishes, finish)
        self._lookup, self._trusted = None, True
        return lines

    def _filled(self) -> Enrolled:
        if self._enrolled is None:
            raise InputError("The gallery is empty. Enroll someone first.")
        return self._enrolled

    def _usable(self) -> Enrolled:
        if not self._trusted:
            code = ", ".join(map(repr, self._filled().foreign_code))
            raise InputError(
                f"The gallery runs code from outside fewface: {code}. "
                "If you trust whoever made it, add --trust-code, or trust_code=True in Python."
            )
        return self._filled()

    def _ready(self) -> Lookup:
        if self._lookup is None:
            self._lookup = Lookup(verified(self._usable()))
        return self._lookup

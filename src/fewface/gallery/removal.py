"""Taking people out of a gallery."""

from pathlib import Path

from fewface.datasets.names import plain_name
from fewface.errors import InputError, blamed_on, suggest
from fewface.gallery import storage
from fewface.gallery.calibration import calibrated
from fewface.gallery.gallery import Gallery
from fewface.gallery.sameness import verified
from fewface.gallery.wording import state


def remove(people: list[str], path: Path, trust_code: bool = False) -> list[str]:
    """Remove everyone whose name looks like one of these, and say what was done.

    A name that is not there is an error, which is raised once the others are gone.
    """
    with storage.locked(path):
        gallery, doomed = storage.read(path), set(map(plain_name, people))
        gone = [person for person in gallery.people if plain_name(person) in doomed]
        left = set(gallery.people) - set(gone)
        lines = [f"Removed {'; '.join(gone)}."] if gone else []
        if not left:
            storage.delete(path)
            lines.append(f"Nobody is left, so {path} is gone.")
        elif gone:
            lines += _rewritten(gallery.only(left), path, trust_code)
    for person in people:
        if plain_name(person) not in map(plain_name, gone):
            lines.append(f"{person!r} is not in the gallery. {suggest(person, sorted(left))[:500]}")
    if len(doomed) > len(set(map(plain_name, gone))):
        raise InputError("\n".join(lines))
    return lines


def _rewritten(gallery: Gallery, path: Path, trust_code: bool) -> list[str]:
    storage.save(gallery, path)  # before the method runs, so that nothing it does can keep anyone in the file
    try:
        if gallery.foreign_code and not trust_code:
            raise InputError("That takes code from outside fewface, and so --trust-code.")
        with blamed_on(gallery.identifier.name):
            gallery = verified(gallery)
            gallery = calibrated(gallery, gallery.fit())
    except InputError as error:
        return [*state(gallery, path), f"Its threshold is left for the next use to set. {error}"]
    storage.save(gallery, path)
    return state(gallery, path)

"""Whose each photo in a folder is, and in what role, from the paths alone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from fewface.datasets.listing.name_heuristics import advice, is_nameless, several_a_person
from fewface.datasets.listing.pattern import Pattern, stem
from fewface.datasets.listing.records import Note
from fewface.datasets.listing.roles import Entry, Part, part_of
from fewface.errors import InputError
from fewface.text import counted, some

_USUAL = """Give a folder with a subfolder of photos for each person, and at least two people:
  photos/
    Ada Lovelace/
      1.jpg
      2.jpg
    Alan Turing/
      holiday.heic"""
_EACH_ITS_OWN = "If each file's whole name is a different person's, give the pattern '{person}'."

_LOOSE = "Photos in no person's folder were left out."
_OUTSIDE = "Photos outside the role folders were left out."
_UNMATCHED = "Photos that do not match the pattern were left out."
_NAMELESS = "Photos whose names name nobody were left out."
_DEEPER = "Photos in deeper folders count as the top folder's person."
_BY_FILE = "Each file's name was taken as its person's."
_AS_PEOPLE = "Folders that are named like roles lie among people's, and were read as people."


@dataclass
class _Reading:
    """One way to read the paths. `doubt` says why it should not be trusted."""

    entries: list[Entry] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    by_file: bool = False  # whether files' names were taken whole for people's
    doubt: str = ""

    def people(self) -> Iterator[str]:
        return (entry.person for entry in self.entries if entry.part != "unknown")


def read_layout(photos: list[str], pattern: Pattern | None, least: int) -> tuple[list[Entry], list[Note]]:
    """Label the photos of at least `least` people. An error's text follows the folder's name."""
    if not photos:
        raise InputError(f"holds no photos. {_USUAL}")
    roles = _role_folders(photos, pattern)
    reading = _read(photos, roles, pattern)
    people = set(reading.people())
    if reading.by_file and not pattern:
        enrolled = {entry.person for entry in reading.entries if entry.part == "gallery"}
        probed = {entry.person for entry in reading.entries if entry.part == "probe"}
        if several_a_person(people):
            reading.doubt = "photos in no subfolder of their person, with numbered or recurring names"
        elif probed and not probed & enrolled:
            reading.doubt = "photos in no subfolder of their person, and no probe has a gallery photo's name"
    if not reading.doubt and len(people) >= least:
        notes = [
            Note(text, some(list(dict.fromkeys(names)))) for text, names in reading.remarks.items() if names
        ]
        return reading.entries, notes + [Note(_BY_FILE)] * reading.by_file

    if reading.doubt:
        cause = reading.doubt
    elif people:
        cause = f"photos of only one person, {people.pop()!r}"
        if loose := reading.remarks[_LOOSE]:
            cause += f", and others in no person's folder: {some(loose, 3)}"
    else:
        cause = "no photo of a known person"
    if pattern:
        cause += f", when read with the pattern {pattern.text!r}. Its paths look like {photos[0]!r}"
    paths = [_inside(photo, roles) for photo in photos if _has_person(photo, roles)]
    wrapper = photos[0].partition("/")[0]
    inner = [photo.removeprefix(f"{wrapper}/") for photo in photos if photo.startswith(f"{wrapper}/")]
    if len(inner) == len(photos) and _role_folders(inner, None):
        raise InputError(f"holds {cause}. Give its subfolder {wrapper!r}, which holds the role folders.")
    hint = advice(paths, lambda each: _trusted(_read(photos, roles, each)), least) if paths else ""
    raise InputError(
        "\n".join(
            [f"holds {cause}. {hint or _USUAL}", *[_EACH_ITS_OWN] * (reading.by_file and bool(reading.doubt))]
        )
    )


def _trusted(reading: _Reading) -> Iterator[str]:
    return iter(()) if reading.doubt else reading.people()


def _is_strangers(folder: str) -> bool:
    return part_of(folder) == "unknown" and folder.casefold() != "stranger"  # which is a surname too


def _role_folders(photos: list[str], pattern: Pattern | None) -> dict[str, Part]:
    """The top folders that are roles. There are none if those named like roles lie among people's."""
    below = defaultdict(list)
    for photo in photos:
        top, _, rest = photo.partition("/")
        if rest:
            below[top].append(rest)
    roles = {top: part for top in below if (part := part_of(top))}
    if "gallery" not in roles.values():
        return {}
    inside = [rest for top, part in roles.items() if part != "unknown" for rest in below[top]]
    nested = 2 * sum("/" in rest for rest in inside) > len(inside)
    if pattern and pattern.depth > 1 and pattern.level == 0 and not nested:
        return {}  # the pattern says that the top folders are people
    if len(roles) == len(below):
        return roles if nested or len(roles) > 1 or pattern else {}
    most = 2 * sum(len(below[top]) for top in roles) > len(photos)
    return roles if most and len(roles) > 1 and (nested or pattern) else {}


def _inside(photo: str, roles: dict[str, Part]) -> str:
    return photo.partition("/")[2] if roles else photo


def _among_strangers(photo: str, roles: dict[str, Part]) -> str | None:
    """A photo's path inside its folder of strangers, which is at the top or in a role folder."""
    top, _, rest = photo.partition("/")
    if rest and (roles.get(top) == "unknown" or _is_strangers(top)):
        return rest
    return _among_strangers(rest, {}) if top in roles else None


def _has_person(photo: str, roles: dict[str, Part]) -> bool:
    return (not roles or photo.partition("/")[0] in roles) and _among_strangers(photo, roles) is None


def _read(photos: list[str], roles: dict[str, Part], pattern: Pattern | None) -> _Reading:
    reading = _Reading()
    folders = defaultdict(list)
    for photo in photos:
        if (path := _among_strangers(photo, roles)) is not None:
            person = pattern and (pattern.person(path) or (pattern.depth > 1 and pattern.person(photo)))
            reading.entries.append(Entry(photo, person or path.rpartition("/")[0].split("/")[0], "unknown"))
        elif _has_person(photo, roles):
            folders[photo.partition("/")[0] if roles else ""].append(photo)
        else:
            reading.remarks[_OUTSIDE].append(photo)

    # A pattern starts inside the role folders, unless it matches more from above them.
    matched: dict[str, str] = {}
    for start in (roles, {}) if roles else ({},):
        if pattern and (start or not roles or pattern.level):
            found = {
                p: who for own in folders.values() for p in own if (who := pattern.person(_inside(p, start)))
            }
            if len(found) > len(matched):
                matched, inside = found, bool(start)
    for top, own in folders.items():
        if not pattern or (matched and inside and not any(photo in matched for photo in own)):
            people = _unaided({photo: _inside(photo, roles) for photo in own}, reading)
        else:
            people = {photo: matched[photo] for photo in own if photo in matched}
            reading.remarks[_UNMATCHED] += [photo for photo in own if photo not in matched]
        for photo, person in people.items():
            reading.entries.append(
                Entry(photo, person, "unknown" if _is_strangers(person) else roles.get(top))
            )

    if len({entry.part for entry in reading.entries}) == 1 and roles:  # one role alone parts nothing
        reading.entries = [e._replace(part=None) if e.part != "unknown" else e for e in reading.entries]
    if not (roles or pattern):
        alike = {person: part for person in set(reading.people()) if (part := part_of(person))}
        if {"gallery", "probe"} <= set(alike.values()):
            reading.remarks[_AS_PEOPLE] = sorted(alike)
    return reading


def _unaided(paths: dict[str, str], reading: _Reading) -> dict[str, str]:
    """Each photo's person without a pattern: its top folder or, where there are no folders, its own name."""
    people = {photo: path.partition("/")[0] for photo, path in paths.items() if "/" in path}
    if not people:
        nameless = [photo for photo, path in paths.items() if is_nameless(path)]
        people = {photo: stem(path) for photo, path in paths.items() if not is_nameless(path)}
        reading.remarks[_NAMELESS] += nameless
        reading.by_file = True
        if len(nameless) >= len(people):
            reading.doubt = f"photos in no subfolder of their person, with names like {nameless[0]!r}"
        return people
    deeper = [photo for photo in people if paths[photo].count("/") > 1]
    direct = {people[photo] for photo in people if paths[photo].count("/") == 1}
    if len(deeper) >= 0.9 * len(people) and direct != set(people.values()):
        photos = counted(len(deeper), "photo", "photos")
        reading.doubt = (
            f"{photos} in folders within folders, like {deeper[0]!r}, and either could be the person"
        )
    reading.remarks[_LOOSE] += [photo for photo in paths if photo not in people]
    reading.remarks[_DEEPER] += [photo.rpartition("/")[0] for photo in deeper]
    return people

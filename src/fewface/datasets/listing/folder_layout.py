"""Inferring each photo's person and role from the paths in a folder. docs/datasets.md lists the layouts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from fewface.datasets.listing.name_heuristics import (
    has_generated_name,
    has_several_photos_per_person,
    suggest_patterns,
)
from fewface.datasets.listing.pattern import Pattern, without_image_suffix
from fewface.datasets.listing.records import Note
from fewface.datasets.listing.roles import DatasetEntry, DeclaredRole, parse_role
from fewface.errors import InputError
from fewface.text import format_count, join_truncated

_USUAL_LAYOUT = """Give a folder with a subfolder of photos for each person, and at least two people:
  photos/
    Ada Lovelace/
      1.jpg
      2.jpg
    Alan Turing/
      holiday.heic"""
_ONE_FILE_PER_PERSON_HINT = "If each file's whole name is a different person's, give the pattern '{person}'."

_LOOSE_NOTE = "Photos in no person's folder were left out."
_OUTSIDE_ROLES_NOTE = "Photos outside the role folders were left out."
_UNMATCHED_NOTE = "Photos that do not match the pattern were left out."
_GENERATED_NAME_NOTE = "Photos whose file names do not name a person were left out."
_DEEPER_NOTE = "Photos in deeper folders count as the top folder's person."
_BY_FILE_NAME_NOTE = "Each file's name was taken as its person's."
_ROLES_AS_PEOPLE_NOTE = (
    "Folders that are named like roles lie among people's folders, and were read as people."
)

# If this share of the photos lies in folders within folders, either level could name the person. A judgement.
_AMBIGUOUS_DEEPER_SHARE = 0.9

# The top folders that stand for roles, by name. It is empty if there are none.
RoleFolders = dict[str, DeclaredRole]


@dataclass
class _Labelling:
    """The result of one way to read people and roles from the paths."""

    entries: list[DatasetEntry] = field(default_factory=list)
    # For the text of each note, the photos or folders that it is about.
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    by_file_name: bool = False  # Whether whole file names were taken as people's names.
    doubt: str = ""  # Why the labels should not be trusted, if so. It completes "The folder holds ...".

    def people(self) -> Iterator[str]:
        """Return the person of each photo, apart from strangers."""
        return (entry.person for entry in self.entries if entry.role != "unknown")

    def notes(self) -> list[Note]:
        notes = [
            Note(text, join_truncated(list(dict.fromkeys(names))))
            for text, names in self.remarks.items()
            if names
        ]
        if self.by_file_name:
            notes.append(Note(_BY_FILE_NAME_NOTE))
        return notes


def label_photos(
    photos: list[str], pattern: Pattern | None, min_people: int
) -> tuple[list[DatasetEntry], list[Note]]:
    """Return each usable photo's person and role, and notes on anything unexpected.

    `photos` are paths inside the dataset's folder. If the layout is ambiguous or gives fewer than
    `min_people` people, raise an `InputError` whose text is written to follow the folder's name.
    """
    if not photos:
        raise InputError(f"holds no photos. {_USUAL_LAYOUT}")
    role_folders = _find_role_folders(photos, pattern)
    labelling = _label(photos, role_folders, pattern)
    people = set(labelling.people())
    if labelling.by_file_name and not pattern:
        enrolled = {entry.person for entry in labelling.entries if entry.role == "gallery"}
        probed = {entry.person for entry in labelling.entries if entry.role == "probe"}
        if has_several_photos_per_person(people):
            labelling.doubt = "photos in no subfolder of their person, with numbered or recurring names"
        elif probed and not probed & enrolled:
            labelling.doubt = (
                "photos in no subfolder of their person, and no probe has a gallery photo's name"
            )
    if labelling.doubt or len(people) < min_people:
        raise _layout_error(labelling, photos, role_folders, pattern, min_people)
    return labelling.entries, labelling.notes()


def _layout_error(
    labelling: _Labelling,
    photos: list[str],
    role_folders: RoleFolders,
    pattern: Pattern | None,
    min_people: int,
) -> InputError:
    """Return an error that says why a labelling cannot be used, and which folder or pattern would work."""
    people = set(labelling.people())
    if labelling.doubt:
        cause = labelling.doubt
    elif people:
        cause = f"photos of only one person, {people.pop()!r}"
        if loose := labelling.remarks[_LOOSE_NOTE]:
            cause += f", and others in no person's folder: {join_truncated(loose, 3)}"
    else:
        cause = "no photo of a known person"
    if pattern:
        cause += f", when read with the pattern {pattern.text!r}. Its paths look like {photos[0]!r}"

    wrapper = photos[0].partition("/")[0]
    unwrapped = [photo.removeprefix(f"{wrapper}/") for photo in photos if photo.startswith(f"{wrapper}/")]
    if len(unwrapped) == len(photos) and _find_role_folders(unwrapped, None):
        return InputError(f"holds {cause}. Give its subfolder {wrapper!r}, which holds the role folders.")

    def trusted_people(candidate: Pattern) -> Iterable[str]:
        attempt = _label(photos, role_folders, candidate)
        return () if attempt.doubt else attempt.people()

    paths = [
        _without_role_folder(photo, role_folders) for photo in photos if _needs_person(photo, role_folders)
    ]
    hint = suggest_patterns(paths, trusted_people, min_people) if paths else ""
    message = f"holds {cause}. {hint or _USUAL_LAYOUT}"
    if labelling.by_file_name and labelling.doubt:
        message += f"\n{_ONE_FILE_PER_PERSON_HINT}"
    return InputError(message)


def _means_strangers(name: str) -> bool:
    """Return whether a name marks strangers. "Stranger" does not, because it is also a surname."""
    return parse_role(name) == "unknown" and name.casefold() != "stranger"


def _find_role_folders(photos: list[str], pattern: Pattern | None) -> RoleFolders:
    """Return the top folders that stand for roles, or none if they are more likely people with such names."""
    paths_below = defaultdict(list)
    for photo in photos:
        top, _, rest = photo.partition("/")
        if rest:
            paths_below[top].append(rest)
    candidates = {top: role for top in paths_below if (role := parse_role(top))}
    if "gallery" not in candidates.values():
        return {}
    paths = [path for top, role in candidates.items() if role != "unknown" for path in paths_below[top]]
    mostly_in_subfolders = 2 * sum("/" in path for path in paths) > len(paths)
    if pattern and pattern.depth > 1 and pattern.person_level == 0 and not mostly_in_subfolders:
        return {}  # The pattern says that the top folders are people.
    can_name_people = mostly_in_subfolders or pattern is not None
    if len(candidates) == len(paths_below):  # Every top folder is named like a role.
        are_roles = can_name_people or len(candidates) > 1
    else:
        hold_most_photos = 2 * sum(len(paths_below[top]) for top in candidates) > len(photos)
        are_roles = can_name_people and len(candidates) > 1 and hold_most_photos
    return candidates if are_roles else {}


def _without_role_folder(photo: str, role_folders: RoleFolders) -> str:
    return photo.partition("/")[2] if role_folders else photo


def _path_among_strangers(photo: str, role_folders: RoleFolders) -> str | None:
    """Return a photo's path inside a folder of strangers, at the top or in a role folder, or else None."""
    top, _, rest = photo.partition("/")
    if rest and (role_folders.get(top) == "unknown" or _means_strangers(top)):
        return rest
    return _path_among_strangers(rest, {}) if top in role_folders else None


def _needs_person(photo: str, role_folders: RoleFolders) -> bool:
    """Return whether a photo is neither outside the role folders nor in a folder of strangers."""
    if role_folders and photo.partition("/")[0] not in role_folders:
        return False
    return _path_among_strangers(photo, role_folders) is None


def _stranger_name(photo: str, inner_path: str, pattern: Pattern | None) -> str:
    """Return a stranger's name from the pattern, or else from the photo's subfolder, or else ""."""
    if pattern:
        if person := pattern.person(inner_path):
            return person
        if pattern.depth > 1 and (person := pattern.person(photo)):
            return person
    return inner_path.partition("/")[0] if "/" in inner_path else ""


def _label(photos: list[str], role_folders: RoleFolders, pattern: Pattern | None) -> _Labelling:
    """Give each photo a person and a role, using these role folders and this pattern."""
    labelling = _Labelling()
    photos_by_folder = defaultdict(list)  # By role folder, or all under "" if there are none.
    for photo in photos:
        inner_path = _path_among_strangers(photo, role_folders)
        if inner_path is not None:
            labelling.entries.append(
                DatasetEntry(photo, _stranger_name(photo, inner_path, pattern), "unknown")
            )
        elif _needs_person(photo, role_folders):
            photos_by_folder[photo.partition("/")[0] if role_folders else ""].append(photo)
        else:
            labelling.remarks[_OUTSIDE_ROLES_NOTE].append(photo)

    matched: dict[str, str] = {}
    starts_inside = False
    if pattern:
        to_match = list(chain.from_iterable(photos_by_folder.values()))
        matched, starts_inside = _match_pattern(to_match, role_folders, pattern)
    for folder, folder_photos in photos_by_folder.items():
        people = {photo: matched[photo] for photo in folder_photos if photo in matched}
        # A role folder may have a layout of its own, which the pattern of the other folders does not match.
        has_other_layout = bool(matched) and starts_inside and not people
        if not pattern or has_other_layout:
            paths = {photo: _without_role_folder(photo, role_folders) for photo in folder_photos}
            people = _people_without_pattern(paths, labelling)
        else:
            labelling.remarks[_UNMATCHED_NOTE] += [photo for photo in folder_photos if photo not in matched]
        for photo, person in people.items():
            role = "unknown" if _means_strangers(person) else role_folders.get(folder)
            labelling.entries.append(DatasetEntry(photo, person, role))

    # If all photos have the same role, it does not divide them into gallery and probes, so it is dropped.
    if role_folders and len({entry.role for entry in labelling.entries}) == 1:
        labelling.entries = [
            entry if entry.role == "unknown" else entry._replace(role=None) for entry in labelling.entries
        ]
    if not (role_folders or pattern):
        named_like_roles = {
            person: role for person in set(labelling.people()) if (role := parse_role(person))
        }
        if {"gallery", "probe"} <= set(named_like_roles.values()):
            labelling.remarks[_ROLES_AS_PEOPLE_NOTE] = sorted(named_like_roles)
    return labelling


def _match_pattern(
    photos: list[str], role_folders: RoleFolders, pattern: Pattern
) -> tuple[dict[str, str], bool]:
    """Return the person of each photo that matches, and whether the pattern starts inside the role folders.

    It does start there, unless it matches more photos from above them.
    """

    def match_inside(folders: RoleFolders) -> dict[str, str]:
        people = {photo: pattern.person(_without_role_folder(photo, folders)) for photo in photos}
        return {photo: person for photo, person in people.items() if person}

    matched = match_inside(role_folders)
    if role_folders and pattern.person_level > 0:
        matched_from_above = match_inside({})
        if len(matched_from_above) > len(matched):
            return matched_from_above, False
    return matched, bool(role_folders)


def _people_without_pattern(paths: dict[str, str], labelling: _Labelling) -> dict[str, str]:
    """Return each photo's person: its top folder or, if there are no folders, its file name.

    `paths` has each photo's path inside its role folder. Remarks and any doubt are added to `labelling`.
    """
    people = {photo: path.partition("/")[0] for photo, path in paths.items() if "/" in path}
    if not people:
        generated = [photo for photo, path in paths.items() if has_generated_name(path)]
        people = {
            photo: without_image_suffix(path) for photo, path in paths.items() if not has_generated_name(path)
        }
        labelling.remarks[_GENERATED_NAME_NOTE] += generated
        labelling.by_file_name = True
        if len(generated) >= len(people):
            labelling.doubt = f"photos in no subfolder of their person, with names like {generated[0]!r}"
        return people
    deeper = [photo for photo in people if paths[photo].count("/") > 1]
    with_direct_photos = {people[photo] for photo in people if paths[photo].count("/") == 1}
    if len(deeper) >= _AMBIGUOUS_DEEPER_SHARE * len(people) and with_direct_photos != set(people.values()):
        count = format_count(len(deeper), "photo", "photos")
        labelling.doubt = (
            f"{count} in folders within folders, like {deeper[0]!r}, and either could be the person"
        )
    labelling.remarks[_LOOSE_NOTE] += [photo for photo in paths if photo not in people]
    labelling.remarks[_DEEPER_NOTE] += [photo.rpartition("/")[0] for photo in deeper]
    return people

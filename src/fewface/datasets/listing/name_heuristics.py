"""Guessing from file names whether each photo is a different person's, and which pattern would read them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from fewface.datasets.listing.pattern import Pattern, without_image_suffix
from fewface.text import format_count, join_truncated

# What may separate a person's name from the rest of a file name.
_SEPARATORS = (" - ", " (", ".", "_", "-", " ")
# The start of a name that a camera or a program chose: IMG_0001, P1010001, a date or a UUID.
_GENERATED_NAME = re.compile(
    r"[\W_]*((img|image|dsc[fn]?|pxl|dji|gopr|win(?=_\d)|mvimg|photo|pic|picture|frame|face|scan|capture|untitled"
    r"|download|screen ?shot|whatsapp image|signal)(?![\W_]*[^\W\d_])|p\d{7}|(19|20)\d\d-?\d\d-?\d\d[\W_]"
    r"|[\da-f]{8}-?[\da-f]{4}-?[\da-f]{4})",
    re.IGNORECASE,
)
# An ending that tells files of the same name apart, such as "_2", " (2)" or " copy".
_COUNTER_SUFFIX = re.compile(r"(?<![\W_])[\W_]*(copy[\W_]*)?(?<!\d)\d+\)?$|[\W_]+copy$", re.IGNORECASE)
# Words after which a number tells people apart, not photos, as in "p1" or "student_01".
_PERSON_ID_PREFIX = re.compile(
    r"[a-z]{1,2}|person|subject|student|employee|emp|staff|member|user|badge", re.IGNORECASE
)

# Names suggest several photos per person if this share of them have their start in common with another. A
# judgement.
_SHARED_START_SHARE = 0.8
_MAX_TRAILING_FIELDS = 4  # The most fields that a suggested pattern has after the person.

# The kinds of pattern that are suggested, the likeliest first. They say where the person's name is.
_FOLDER_NAME, _WHOLE_FILE_NAME, _START_OF_FILE_NAME, _END_OF_FILE_NAME = range(4)


class _Suggestion(NamedTuple):
    """A candidate pattern, and the number of photos that it gives each person."""

    pattern: str
    kind: int
    photo_counts: Counter[str]

    @property
    def merit(self) -> tuple[int, bool, int]:
        """Return a key that favours more photos, then several photos per person, then a likelier kind."""
        n_photos = self.photo_counts.total()
        mostly_several = 2 * sum(count for count in self.photo_counts.values() if count > 1) >= n_photos
        return n_photos, mostly_several, -self.kind


def has_generated_name(name: str) -> bool:
    """Return whether a camera or a program chose this file's name, which therefore names no person."""
    return bool(_GENERATED_NAME.match(without_image_suffix(name)))


def has_several_photos_per_person(names: Collection[str]) -> bool:
    """Return whether file names look like ``ada_1`` and ``ada_2``, as opposed to ``p1`` and ``p2``."""
    stems = set(map(without_image_suffix, names))
    base_counts = Counter(_COUNTER_SUFFIX.sub("", name) for name in stems)
    numbered_bases = [base for base, count in base_counts.items() if count > 1]
    if numbered_bases:
        return len(numbered_bases) > 1 or not _PERSON_ID_PREFIX.fullmatch(numbered_bases[0])
    for separator in _SEPARATORS:
        split_names = [name.split(separator, 1) for name in stems if separator in name]
        start_counts = Counter(start for start, _ in split_names)
        n_sharing_start = sum(count for count in start_counts.values() if count > 1)
        if not stems or n_sharing_start < _SHARED_START_SHARE * len(stems):
            continue
        if separator != " ":
            return True
        # Many people share a first name, so after a space the same few words must recur for several starts.
        n_endings = len({ending for _, ending in split_names})
        if len(start_counts) > 1 and 2 * len(split_names) >= len(start_counts) * n_endings:
            return True
    return False


def suggest_patterns(
    paths: Collection[str], people_with: Callable[[Pattern], Iterable[str]], min_people: int
) -> str:
    """Return advice that names the one or two likeliest patterns for `paths`, or "" if none fits.

    `people_with` gives the person of each photo that a pattern reads. A pattern must read half of the photos.
    """
    suggestions = []
    for kind, pattern in _candidate_patterns(paths):
        photo_counts = Counter(people_with(Pattern(pattern)))
        n_photos, n_people = photo_counts.total(), len(photo_counts)
        # Taking part of a file name makes sense only if it groups some photos.
        is_useful = kind in (_FOLDER_NAME, _WHOLE_FILE_NAME) or n_people < n_photos
        if n_people >= min_people and 2 * n_photos >= len(paths) and is_useful:
            suggestions.append(_Suggestion(pattern, kind, photo_counts))
    if not suggestions:
        return ""
    suggestions.sort(key=lambda suggestion: (suggestion.merit, len(suggestion.photo_counts)), reverse=True)
    best = suggestions[0]
    # An equally good pattern that gives at most half as many people may be the right one instead.
    coarser = [
        other
        for other in suggestions
        if other.merit == best.merit and 2 * len(other.photo_counts) <= len(best.photo_counts)
    ]
    lines = ["Say where a path names the person, with --pattern or with the key 'pattern' in a params file:"]
    for pattern, _, photo_counts in [best, *coarser[:1]]:
        n_photos = photo_counts.total()
        share = "all the" if n_photos >= len(paths) else f"{n_photos:,} of the {len(paths):,}"
        people = (
            f"{format_count(len(photo_counts), 'person', 'people')}: {join_truncated(list(photo_counts), 3)}"
        )
        lines.append(f"--pattern '{pattern}' reads {share} photos, as {people}")
    return "\n  ".join(lines)


def _candidate_patterns(paths: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield the kind and text of each pattern that is worth trying on paths of the commonest depth."""
    depth = Counter(path.count("/") for path in paths).most_common(1)[0][0]
    for level in reversed(range(depth)):
        yield _FOLDER_NAME, "*/" * level + "{person}" + "/*" * (depth - level)
    names = [without_image_suffix(path.rpartition("/")[2]) for path in paths]
    mostly_named_by_user = 2 * sum(map(has_generated_name, names)) < len(names)
    folders = "*/" * depth
    if mostly_named_by_user and not has_several_photos_per_person(names):
        yield _WHOLE_FILE_NAME, folders + "{person}"
    for separator in _SEPARATORS:
        median_count = sorted(name.count(separator) for name in names)[len(names) // 2]
        if median_count == 0:
            continue
        if mostly_named_by_user:
            for n_fields in range(1, min(median_count, _MAX_TRAILING_FIELDS) + 1):
                yield _START_OF_FILE_NAME, folders + "{person}" + f"{separator}*" * n_fields
        if mostly_named_by_user or not all(name.rpartition(separator)[2].isdecimal() for name in names):
            yield _END_OF_FILE_NAME, f"{folders}*{separator}{{person}}"

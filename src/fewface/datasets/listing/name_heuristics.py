"""What photos' names give away: whether each is one person's, or which pattern would read them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from fewface.datasets.listing.pattern import Pattern, stem
from fewface.text import counted, some

_SEPARATORS = (" - ", " (", ".", "_", "-", " ")
_NAMELESS = re.compile(
    r"[\W_]*((img|image|dsc[fn]?|pxl|dji|gopr|win(?=_\d)|mvimg|photo|pic|picture|frame|face|scan|capture|untitled"
    r"|download|screen ?shot|whatsapp image|signal)(?![\W_]*[^\W\d_])|p\d{7}|(19|20)\d\d-?\d\d-?\d\d[\W_]"
    r"|[\da-f]{8}-?[\da-f]{4}-?[\da-f]{4})",
    re.IGNORECASE,
)
_COUNTER = re.compile(r"(?<![\W_])[\W_]*(copy[\W_]*)?(?<!\d)\d+\)?$|[\W_]+copy$", re.IGNORECASE)
_NUMBERS_PEOPLE = re.compile(
    r"[a-z]{1,2}|person|subject|student|employee|emp|staff|member|user|badge", re.IGNORECASE
)


def is_nameless(name: str) -> bool:
    """Whether a camera or a program chose this file's name."""
    return bool(_NAMELESS.match(stem(name)))


def several_a_person(names: Collection[str]) -> bool:
    """Whether file names look like several photos of a person: ``ada_1`` and ``ada_2``, but not ``p1``."""
    stems = set(map(stem, names))
    counted_up = [base for base, n in Counter(_COUNTER.sub("", name) for name in stems).items() if n > 1]
    if counted_up:
        return len(counted_up) > 1 or not _NUMBERS_PEOPLE.fullmatch(counted_up[0])
    for separator in _SEPARATORS:
        pairs = [name.split(separator, 1) for name in stems if separator in name]
        heads = Counter(head for head, _ in pairs)
        shared = sum(n for n in heads.values() if n > 1)
        # Many people share a first name, so after a space the same few words must come again and again.
        recurring = separator != " " or 2 * len(pairs) >= len(heads) * len({tail for _, tail in pairs})
        if shared >= 0.8 * len(stems) > 0 and recurring and (len(heads) > 1 or separator != " "):
            return True
    return False


def advice(paths: Collection[str], read: Callable[[Pattern], Iterable[str]], least: int) -> str:
    """Name the likeliest patterns for `paths`, with what each gives. `read` gives a person for each photo."""
    ranked = []
    for order, text in _candidates(paths):
        people = Counter(read(Pattern(text)))
        photos = people.total()
        if len(people) >= least and 2 * photos >= len(paths) and (order < 2 or len(people) < photos):
            several = 2 * sum(n for n in people.values() if n > 1) >= photos
            ranked.append(((photos, several, -order, len(people)), text, people))
    if not ranked:
        return ""
    ranked.sort(key=lambda reading: reading[0], reverse=True)
    best = ranked[0][0]
    # A reading that is as good, but takes far larger groups for people, may be the right one instead.
    coarser = [each for each in ranked if each[0][:3] == best[:3] and 2 * each[0][3] <= best[3]]
    lines = ["Say where a path names the person, with --pattern or with the key 'pattern' in a params file:"]
    for (photos, *_), text, people in [ranked[0], *coarser[:1]]:
        share = "all the" if photos >= len(paths) else f"{photos:,} of the {len(paths):,}"
        who = f"{counted(len(people), 'person', 'people')}: {some(list(people), 3)}"
        lines.append(f"--pattern '{text}' reads {share} photos, as {who}")
    return "\n  ".join(lines)


def _candidates(paths: Collection[str]) -> Iterator[tuple[int, str]]:
    """Patterns for the commonest depth, each after a number that is lower for the likelier kinds."""
    depth = Counter(path.count("/") for path in paths).most_common(1)[0][0]
    for level in reversed(range(depth)):
        yield 0, "*/" * level + "{person}" + "/*" * (depth - level)
    names = [stem(path.rpartition("/")[2]) for path in paths]
    named = 2 * sum(map(is_nameless, names)) < len(names)
    folders = "*/" * depth
    if named and not several_a_person(names):
        yield 1, folders + "{person}"
    for separator in _SEPARATORS:
        most = sorted(name.count(separator) for name in names)[len(names) // 2]
        for times in range(1, min(most, 4) + 1) if named else ():
            yield 2, folders + "{person}" + f"{separator}*" * times
        if most and (named or not all(name.rpartition(separator)[2].isdecimal() for name in names)):
            yield 3, f"{folders}*{separator}{{person}}"

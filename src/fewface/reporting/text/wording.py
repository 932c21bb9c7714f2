"""The words for a case and its headline, which pages, plots and the terminal share."""

import re
from collections.abc import Iterator

import numpy as np

from fewface.evaluation.identification import open_set
from fewface.evaluation.identification.case import Case, Grid, Sweep
from fewface.evaluation.verification.case import PairCase
from fewface.features.base import Input
from fewface.features.joined import Joined
from fewface.features.patches import Patches
from fewface.reporting.document import settings
from fewface.reporting.study import Study
from fewface.reporting.text import glossary
from fewface.text import counted

HELD_OUT = "Settings are chosen on other people than those scored."
NO_CONFIDENCE = "no confidence"


def title_of(study: Study, cases: list[Case]) -> str:
    crowd = f", {cases[0].crowd:,} people" if cases[0].crowd else ""
    return f"{study.name(cases[0].dataset)}, {cases[0].protocol}{crowd}"


def photos(size: int) -> str:
    return f"{size} photo{'s' * (size != 1)} a person"


def cover(case: Case | PairCase) -> str:
    return f"{case.cover[0]} {100 * case.cover[1]:g}%" if case.cover else ""


def where(study: Study, case: Case | PairCase) -> str:
    """What tells a case from all others."""
    if isinstance(case, PairCase):
        parts = [study.name(case.dataset), case.protocol]
    else:
        parts = [title_of(study, [case]), photos(case.gallery_size)]
    return ", ".join(filter(None, [*parts, cover(case)]))


def conditions(study: Study, cases: list[Case]) -> str:
    """One or all of a protocol's cases, in a reader's words."""
    *fewer, most = sizes = sorted({case.gallery_size for case in cases})
    what = [f"{sizes[0]} {'or' if len(sizes) == 2 else 'to'} " * bool(fewer) + photos(most)]
    what += [f"{cases[0].crowd:,} people enrolled"] if cases[0].crowd else []
    what += [f"probes of {size} photos" for size in cases[0].probes.pool.shape[1:] if size > 1]
    what += ["strangers"] * bool(cases[0].rate)
    if any(case.cover for case in cases):
        what.append(
            "covered faces" if len(cases) > 1 else f"a synthetic {cover(cases[0]).replace(' ', ' over ')}"
        )
    return f"{study.name(cases[0].dataset)} with {listed(what)} ({cases[0].protocol})"


def listed(items: list[str], most: int = 4) -> str:
    """
    >>> listed(["a"]), listed(list("abc")), listed(list("abcdef"))
    ('a', 'a, b and c', 'a, b, c and 3 others')
    """
    *head, last = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} others"]
    return f"{', '.join(head)} and {last}" if head else last


def milliseconds(sweep: Sweep) -> float:
    """The time a probe of features and method, at the settings that give the headline."""
    return float(sweep.ms_total[sweep.choice].mean())


def built_in(sweep: Grid) -> str | None:
    """The class of a method whose estimator is fewface's."""
    package, name = sweep.estimator.partition(".")[0], re.split("[.:]", sweep.estimator)[-1]
    return name if package == "fewface" and name in glossary.ESTIMATORS else None


def explain(sweep: Grid) -> str:
    """One sentence on what a method is."""
    if not sweep.inputs:
        return f"Scores from a file, read as {sweep.fixed['scores']}."
    name = built_in(sweep)
    what = glossary.ESTIMATORS[name] if name else f"The estimator {sweep.estimator}"
    if name == "CNRClassifier" and sweep.fixed.get("locality") == 0:
        what = glossary.CRC
    return f"{what}; {set_up(sweep)}."


def set_up(sweep: Grid) -> str:
    """A method's input and fixed settings."""
    fixed = f", with {settings(sweep.fixed)}" if sweep.fixed else ""
    return f"run on {' or '.join(dict.fromkeys(map(_input, sweep.inputs)))}{fixed}"


def _input(spec: Input) -> str:
    if isinstance(spec, Joined):
        return " and ".join(map(_input, spec.inputs))
    if isinstance(spec, Patches):
        what = "whole faces" if spec.grid == (1, 1) else "{}×{} patches".format(*spec.grid)
        what += " as z-scores" * (spec.normalize == "zscore")
        virtual = ["mirrored"] * spec.symmetric + ["blended"] * bool(spec.blends)
        return f"{what} of a gallery with {listed(virtual)} faces added" if virtual else what
    return glossary.INPUTS.get(spec.kind) or f"the features of {', '.join(spec.code) or spec.kind}"


def rate(share: float) -> str:
    return f"{100 * share:g}%"


def measure(case: Case) -> str:
    """The name of a case's accuracy. FPR is the false-positive rate."""
    if case.rate is None:
        return "accuracy"
    return "closed-set accuracy" if case.lacks_strangers else f"accuracy at {rate(case.rate)} FPR"


def ranked_by(case: Case) -> str:
    return "deployed TPIR" if case.ranks_deployed else measure(case)


def probes(case: Case) -> str:
    own, repeats = case.probes, len(case.roles)
    text = f"{own.known.sum():,} probes of {len(np.unique(own.person[own.known])):,} people"
    text += f" over {repeats} splits" * (repeats > 1)
    if own.stranger.any():
        strangers = counted(len(np.unique(own.person[own.stranger])), "stranger", "strangers")
        text += f", and {own.stranger.sum():,} of {strangers}"
    missed, unseen = (int(np.sum(among & ~own.found)) for among in (own.known, own.stranger))
    text += f"; {missed:,} with no face found count as misses" * bool(missed)
    return text + f"; {unseen:,} of strangers with no face found are left out" * bool(unseen)


def meaning(case: Case) -> Iterator[str]:
    """What the figures of a case say about use, and what they cannot."""
    closed = "every probe gets a name, as with `fewface identify --closed-set`."
    if case.rate is None:
        yield f"No strangers: {closed} Plain `fewface identify` turns strangers away, and so names fewer."
    elif case.lacks_strangers:
        yield f"There is no accuracy at a false-positive rate of {rate(case.rate)}, for want of strangers."
        yield shortage(case, [case.rate])
        yield "Add strangers, since new people count for more than new photos, or state a higher rate."
        yield f"The figures are closed-set: {closed} Plain `fewface identify` names fewer."
    else:
        yield (
            f"Accuracy is the share of known people's probes named rightly at a false-positive rate (FPR) of "
            f"{rate(case.rate)}, with a threshold set on real strangers. Closed-set, {closed}"
        )
        if case.deployed:
            yield (
                "The deployed figures are what `fewface enroll` and `identify` give on the same splits, "
                "where the gallery sets its own threshold without seeing any stranger. They are for the "
                "setting in selected.yaml, which was selected on these probes."
            )
        if case.ranks_deployed:
            yield "The methods are ranked by their deployed TPIR."
        if not all(sweep.keeps_rate for sweep in case.sweeps.values()):
            yield f"A method with {NO_CONFIDENCE} would name every stranger, so it is not ranked."


def shortage(case: Case, rates: list[float]) -> str:
    """Why some false-positive rates cannot be had."""
    needs = ", ".join(f"{rate(share)} needs {open_set.strangers_needed(share)}" for share in rates)
    return (
        f"A threshold rests on as few as {open_set.calibration_size(case.probes):,} probes of strangers, "
        f"which are worth {open_set.evidence(case.probes):,} of different people: {needs}."
    )

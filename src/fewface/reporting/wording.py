"""The words for a case and its headline, which pages, plots and the terminal share."""

from collections.abc import Iterator

import numpy as np

from fewface.datasets.wording import counted
from fewface.evaluation import open_set
from fewface.evaluation.case import Case

HELD_OUT = "Settings are chosen on other people than those scored."
NO_CONFIDENCE = "no confidence"


def title_of(cases: list[Case]) -> str:
    return f"{cases[0].dataset}, {cases[0].protocol}"


def photos(size: int) -> str:
    return f"{size} photo{'s' * (size != 1)} a person"


def rate(share: float) -> str:
    return f"{100 * share:g}%"


def measure(case: Case) -> str:
    """What the methods of a case are ranked by. FPR is the false-positive rate."""
    if case.rate is None:
        return "accuracy"
    return "closed-set accuracy" if case.lacks_strangers else f"accuracy at {rate(case.rate)} FPR"


def probes(case: Case) -> str:
    own, repeats = case.probes, len(case.roles)
    text = f"{own.known.sum():,} probes of {len(np.unique(own.person[own.known]))} people"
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
            f"{rate(case.rate)}, turning strangers away as `fewface identify` does. Closed-set, {closed}"
        )
        if not all(sweep.keeps_rate for sweep in case.sweeps.values()):
            yield f"A method with {NO_CONFIDENCE} would name every stranger, so it is not ranked."


def shortage(case: Case, rates: list[float]) -> str:
    """Why some false-positive rates cannot be had."""
    needs = ", ".join(f"{rate(share)} needs {open_set.strangers_needed(share)}" for share in rates)
    return (
        f"A threshold rests on as few as {open_set.calibration_size(case.probes):,} probes of strangers, "
        f"which are worth {open_set.evidence(case.probes):,} of different people: {needs}."
    )

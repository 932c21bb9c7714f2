"""What the results say, in plain words that name no person."""

from collections import Counter

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.stats.by_person import ALPHA
from fewface.reporting.document import number, p_is, percent, span
from fewface.reporting.study import Study
from fewface.reporting.text.tuning_disclosure import developed_on
from fewface.reporting.text.wording import conditions, listed, milliseconds, rate
from fewface.text import counted

MAX_TOLD = 4


def leaders(case: Case) -> list[Sweep]:
    """The most accurate method, and any that get exactly as many probes right."""
    return [
        sweep
        for sweep in case.ranked
        if case.ranked_hits(sweep).sum() == case.ranked_hits(case.ranked[0]).sum()
    ]


def is_clear(case: Case) -> bool:
    """Whether the first method beats every other by more than chance."""
    first, *others = case.ranked
    return bool(others) and all(case.compare(first.name, other.name).sign > 0 for other in others)


def _chance(study: Study, case: Case) -> str:
    first, second, *rest = case.ranked
    people = len(np.unique(case.probes.person[case.probes.known]))
    if len(case.pairs) * 2.0 ** (1 - people) >= ALPHA:  # the least p that flipping signs can give
        return f"but {counted(people, 'person is', 'people are')} too few to tell that from chance"
    test = case.compare(first.name, second.name)
    if test.sign <= 0:
        return f"which could be chance (corrected {p_is(test.p)})"
    close = [study.name(other.name) for other in rest if case.compare(first.name, other.name).sign <= 0]
    but = f", though its lead over {listed(close)} is not" if close else ""
    return f"which is more than chance (corrected {p_is(test.p)}){but}"


def _standing(study: Study, case: Case) -> str:
    first, tied = case.ranked[0], [study.name(sweep.name) for sweep in leaders(case)]
    estimate = case.estimate(case.ranked_hits(first))
    measure = (
        "deployed TPIR"
        if case.ranks_deployed
        else "closed-set accuracy"
        if case.lacks_strangers
        else "accuracy"
    )
    score = f"{percent(estimate.value)}% {measure}"
    if first.rate:
        score += f" at a false-positive rate of {rate(first.rate)}"
    if len(case.ranked) == 1:
        return f"{tied[0]} gets {score} (95% interval {span(estimate)}), with no other method to rank."
    if len(tied) > 1:
        return f"{listed(tied)} tie at {score}."
    second = case.ranked[1]
    gap = 100 * case.compare(first.name, second.name).difference
    lead = f"{gap:.1f} points" if gap >= 0.05 else "under 0.1 point"
    return f"{tied[0]} leads with {score}, {lead} ahead of {study.name(second.name)}, {_chance(study, case)}."


def _cost(study: Study, case: Case) -> str:
    shown = sorted(leaders(case), key=milliseconds)[:2] if len(leaders(case)) > 1 else case.ranked[:2]
    times = [f"{number(milliseconds(sweep), 2)} ms with {study.name(sweep.name)}" for sweep in shown]
    finding = shown[0].ms_face_finding[shown[0].choice].mean()
    on_top = f", after {number(finding, 2)} ms to find its face" if finding else ""
    return f"A probe takes {'' if case.timed else 'roughly '}{listed(times)}{on_top}."


def of_case(study: Study, case: Case) -> str:
    """Who leads, by how much, whether that is more than chance, and what it costs."""
    if not case.ranked:
        first = case.ranking[0]
        closed = percent(case.estimate(first.closed.headline).value)
        return (
            f"{study.name(first.name)} gets {closed}% closed-set accuracy, but no method gives a confidence, "
            "so none can turn strangers away."
        )
    said = [_standing(study, case), _cost(study, case)]
    if case.rate and case.lacks_strangers:
        said.append(f"The strangers are too few for a false-positive rate of {rate(case.rate)}.")
    return " ".join(said)


def telling(cases: list[Case]) -> list[Case]:
    """Of one protocol's cases, those without an occluder or with the most of one."""
    most = max(case.cover[1] if case.cover else 0 for case in cases)
    return [case for case in cases if case.cover is None or case.cover[1] == most]


def comparisons(study: Study) -> list[Case]:
    return [case for cases in study.by_protocol() for case in telling(cases)]


def told(study: Study) -> list[Case]:
    """The few cases that the opening finding spells out: each dataset's first, and those with strangers."""
    cases = comparisons(study)
    kinds = [(case.dataset, bool(case.rate) and not case.lacks_strangers, bool(case.cover)) for case in cases]
    order = sorted(range(len(cases)), key=lambda i: (kinds[:i].count(kinds[i]), kinds[i][2]))
    with_strangers = [i for i in order if kinds[i][1]]
    chosen = list(dict.fromkeys(with_strangers[:1] + order))[:MAX_TOLD]
    return [cases[i] for i in sorted(chosen)]


def _tally(study: Study, cases: list[Case]) -> str:
    contests = [case for case in cases if len(case.ranked) > 1]
    won = [case for case in contests if len(leaders(case)) == 1]
    counts = []
    for name, n in Counter(case.ranked[0].name for case in won).most_common(2):
        entered = sum(name in case.sweeps for case in contests)
        clear = sum(case.ranked[0].name == name and is_clear(case) for case in won) or "none"
        counts.append(f"{study.name(name)} leads in {n} of its {entered} ({clear} by more than chance)")
    tally = f": {listed(counts)}" if counts else ""
    return f"There are {len(cases)} comparisons{tally}. Here are {MAX_TOLD} of them."


def of_study(study: Study) -> list[str]:
    """A few short paragraphs, however large the study."""
    cases = comparisons(study)
    said = [_tally(study, cases)] if len(cases) > MAX_TOLD else []
    shown = told(study)
    said += [f"On {conditions(study, [case])}, {of_case(study, case)}" for case in shown]
    seen = [(c.dataset, s.name) for c in shown for s in c.ranked[:2] if developed_on(study, c, s)]
    if seen:
        datasets, methods = (
            listed([*map(study.name, dict.fromkeys(own))]) for own in zip(*seen, strict=True)
        )
        said.append(f"Half of the people of {datasets} were used to develop {methods}, which flatters it.")
    if not cases and not study.by_pairs():
        said.append("No method gave a result.")
    elif study.failures:
        said.append("Some results failed, and are left out of this finding.")
    if study.not_run:
        said.append(f"Not run: {listed([study.name(name) for name in study.not_run])}.")
    return said

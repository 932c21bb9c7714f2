"""The sentences that sum up the results of identification. They name no person."""

import numpy as np

from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.stats.by_person import ALPHA
from fewface.reporting.document import (
    format_difference_interval,
    format_interval,
    format_number,
    format_p_clause,
    format_percent,
)
from fewface.reporting.standings import Standings
from fewface.reporting.study import Study
from fewface.reporting.text.tuning_disclosure import was_developed_on
from fewface.reporting.text.wording import (
    dataset_with_size,
    describe_conditions,
    format_rate,
    join_with_and,
    selected_ms,
)
from fewface.text import format_count

MAX_DESCRIBED = 4  # The opening finding describes at most this many comparisons, so that it stays short.


def study_finding(study: Study) -> list[str]:
    """Return the paragraphs that open the report. They are few and short, however large the study is."""
    cases, described = study.comparisons, _cases_to_describe(study)
    paragraphs = []
    if len(cases) > MAX_DESCRIBED:
        paragraphs.append(_overall_finding(study, cases))
    paragraphs += [
        f"On {describe_conditions(study, [case], with_size=True)}, {case_finding(study, case)}"
        for case in described
    ]
    if disclosure := _development_disclosure(study, described):
        paragraphs.append(disclosure)
    if not cases and not study.pair_cases_by_protocol():
        paragraphs.append("No method gave a result.")
    elif study.failures:
        paragraphs.append("Some results failed, and are left out of this finding.")
    if study.not_run:
        paragraphs.append(f"Not run: {join_with_and([study.name(name) for name in study.not_run])}.")
    return paragraphs


def case_finding(study: Study, case: Case) -> str:
    """Say which method leads on a case, by how much, whether that is significant, and how long it takes."""
    if not case.ranked:
        first = case.ranking[0]
        accuracy = format_percent(case.estimate(first.closed_set.cross_validated_hits).value)
        return (
            f"{study.name(first.name)} gets {accuracy}% closed-set accuracy, but no method gives a "
            "confidence score, so none can reject strangers."
        )
    sentences = [_lead_sentence(study, case), _time_sentence(study, case)]
    if case.target_fpir and case.lacks_strangers:
        sentences.append(
            f"There are too few strangers to set a threshold for {format_rate(case.target_fpir)} FPIR."
        )
    return " ".join(sentences)


def _cases_to_describe(study: Study) -> list[Case]:
    """Return up to `MAX_DESCRIBED` comparisons, as varied as possible, in the study's order.

    A case's kind is its dataset, whether it is open-set, and whether it is occluded. One open-set case is
    always taken. Then come the first case of each kind, the second, and so on, unoccluded ones first.
    """
    cases = study.comparisons
    is_open_set = [bool(case.target_fpir) and not case.lacks_strangers for case in cases]
    kinds = [(case.dataset, is_open_set[i], bool(case.occlusion)) for i, case in enumerate(cases)]
    by_priority = sorted(
        range(len(cases)), key=lambda i: (kinds[:i].count(kinds[i]), bool(cases[i].occlusion))
    )
    first_open_set = [i for i in by_priority if is_open_set[i]][:1]
    chosen = list(dict.fromkeys(first_open_set + by_priority))[:MAX_DESCRIBED]
    return [cases[i] for i in sorted(chosen)]


def _leaders(case: Case) -> list[Sweep]:
    """Return the first-ranked method, and any that identify exactly as many probes correctly."""
    most_hits = case.ranked_hits(case.ranked[0]).sum()
    return [sweep for sweep in case.ranked if case.ranked_hits(sweep).sum() == most_hits]


def _lead_sentence(study: Study, case: Case) -> str:
    first = case.ranked[0]
    leaders = [study.name(sweep.name) for sweep in _leaders(case)]
    estimate = case.estimate(case.ranked_hits(first))
    if first.target_fpir:
        tpir = "deployed TPIR" if case.ranks_by_deployed_tpir else "TPIR"
        measure = f"{tpir} at a target FPIR of {format_rate(first.target_fpir)}"
    elif case.lacks_strangers:
        measure = "closed-set accuracy"
    else:
        measure = "accuracy"
    result = f"{format_percent(estimate.value)}% {measure}"
    if len(case.ranked) == 1:
        interval = format_interval(estimate)
        return f"{leaders[0]} gets {result} (95% interval {interval}), with no other method to rank."
    if len(leaders) > 1:
        return f"{join_with_and(leaders)} tie at {result}."
    second = case.ranked[1]
    test = case.compare(first.name, second.name)
    gap = 100 * test.difference
    margin = f"{gap:.1f} points" if gap >= 0.05 else "under 0.1 point"
    margin += f" (95% interval {format_difference_interval(test)})"
    significance = _significance_clause(study, case)
    return f"{leaders[0]} leads with {result}, {margin} ahead of {study.name(second.name)}, {significance}."


def _significance_clause(study: Study, case: Case) -> str:
    """Return the end of a sentence, which says whether the first method's lead is significant."""
    first, second, *rest = case.ranked
    n_people = len(np.unique(case.probes.person[case.probes.mated]))
    # This is the least p-value that a sign-flip test can give, after the correction.
    least_possible_p = len(case.ranking_tests) * 2.0 ** (1 - n_people)
    if least_possible_p >= ALPHA:
        people = format_count(n_people, "person is", "people are")
        return f"but {people} too few for any lead to be statistically significant"
    test = case.compare(first.name, second.name)
    if test.sign <= 0:
        return f"which is not statistically significant (corrected {format_p_clause(test)})"
    clause = f"which is statistically significant (corrected {format_p_clause(test)})"
    close = [study.name(other.name) for other in rest if case.compare(first.name, other.name).sign <= 0]
    if close:
        clause += f", though its lead over {join_with_and(close)} is not"
    return clause


def _time_sentence(study: Study, case: Case) -> str:
    """Give the time per probe of the first two methods or, in a tie, of the two fastest leaders."""
    leaders = _leaders(case)
    shown = sorted(leaders, key=selected_ms)[:2] if len(leaders) > 1 else case.ranked[:2]
    times = [f"{format_number(selected_ms(sweep), 2)} ms with {study.name(sweep.name)}" for sweep in shown]
    takes = "takes" if case.timed else "takes roughly"
    sentence = f"A probe {takes} {join_with_and(times)}"
    detection_ms = shown[0].ms_face_finding[shown[0].cross_validated_points].mean()
    if detection_ms:
        sentence += f", after {format_number(detection_ms, 2)} ms to find its face"
    return f"{sentence}."


def describe_shared_cases(study: Study, standings: Standings) -> str:
    """Return a phrase such as "the 3 cases that 24 methods share, from lfw (158 people)"."""
    datasets = dict.fromkeys(shared.case.dataset for shared in standings.shared)
    sizes = join_with_and([dataset_with_size(study, dataset) for dataset in datasets], most=6)
    cases = format_count(len(standings.shared), "case", "cases")
    return f"the {cases} that {len(standings.ranking)} methods share, from {sizes}"


def _overall_finding(study: Study, cases: list[Case]) -> str:
    """Say which method leads on the cases that most methods share, and how it fares against its rivals."""
    standings = study.standings
    examples = f"Below are {MAX_DESCRIBED} of the study's {len(cases)} comparisons."
    if not standings.ranking:
        return examples
    first, second, *_ = standings.ranking
    records = {other: standings.head_to_head(first.method, other) for other in standings.methods[1:]}
    # Its rivals are the second method, any that is ahead more often, and those that it meets most often.
    rivals = [second.method, *(other for other, record in records.items() if record.behind > record.ahead)]
    most_cases = max(map(sum, records.values()))
    rivals += [other for other, record in records.items() if sum(record) == most_cases][:2]
    scores = [
        "{}–{}–{} against {}".format(*records[rival], study.name(rival)) for rival in dict.fromkeys(rivals)
    ]
    return (
        f"On {describe_shared_cases(study, standings)}, the highest mean accuracies are "
        f"{format_percent(first.accuracy)}% for {study.name(first.method)} and "
        f"{format_percent(second.accuracy)}% for {study.name(second.method)}. Over all cases where both ran, "
        f"the wins, ties and losses of {study.name(first.method)} are {join_with_and(scores)}. {examples}"
    )


def _development_disclosure(study: Study, cases: list[Case]) -> str:
    """Warn if one of a case's first two methods was developed on its people. Otherwise return ""."""
    affected = [
        (case, sweep) for case in cases for sweep in case.ranked[:2] if was_developed_on(study, case, sweep)
    ]
    if not affected:
        return ""
    datasets = list(dict.fromkeys(study.name(case.dataset) for case, _ in affected))
    methods = list(dict.fromkeys(study.name(sweep.name) for _, sweep in affected))
    return (
        f"Half of the people of {join_with_and(datasets)} were used to develop {join_with_and(methods)}, "
        "so those results are biased upwards."
    )

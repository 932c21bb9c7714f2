"""Verdicts on a paper's claims, from the measurements alone."""

from collections import Counter

from fewface.evaluation.stats.by_person import Comparison
from fewface.reporting.document import Table, format_difference_interval, format_p_clause, format_points
from fewface.reporting.text.wording import join_with_and
from fewface.text import format_count

ClaimEvidence = list[tuple[str, int]]
"""The findings on one claim. Each is a text, and a sign: 1 for the claim, -1 against it, or 0 for neither."""

# How a sentence states each verdict, of one claim and of several.
_VERDICT_PHRASES = {
    "holds": ("holds", "hold"),
    "holds in part": ("holds in part", "hold in part"),
    "mixed": ("has mixed evidence", "have mixed evidence"),
    "not shown": ("is not shown", "are not shown"),
    "does not hold": ("does not hold", "do not hold"),
    "not run": ("was not run", "were not run"),
}


def finding_from_test(label: str, test: Comparison) -> tuple[str, int]:
    """Return a paired test as a finding, which supports the claim if the difference is a significant gain."""
    details = f"{format_difference_interval(test)}, {format_p_clause(test)}"
    return f"{label} {format_points(test.difference)} ({details})", test.sign


def sign_of_reduction(ratio: float) -> int:
    """Return the sign of a ratio as evidence that something is smaller. Within 10% of 1, it is 0."""
    ratio = round(ratio, 2)  # The verdict must agree with the ratio as it is printed.
    if ratio < 0.9:
        return 1
    return -1 if ratio > 1.1 else 0


def verdict(evidence: ClaimEvidence) -> str:
    """Return the verdict on a claim, from the signs of its findings.

    >>> [verdict([("", sign) for sign in signs]) for signs in ([1, 1], [1, 0], [1, -1], [0], [0, -1], [])]
    ['holds', 'holds in part', 'mixed', 'not shown', 'does not hold', 'not run']
    """
    signs = {sign for _, sign in evidence}
    if 1 in signs and -1 in signs:
        return "mixed"
    if 1 in signs:
        return "holds in part" if 0 in signs else "holds"
    if -1 in signs:
        return "does not hold"
    return "not shown" if signs else "not run"


def claims_table(claims: dict[str, ClaimEvidence]) -> Table:
    """Return a table of the claims, each with its verdict and its findings."""
    rows = [
        {"claim": claim, "verdict": verdict(evidence), "measured": "; ".join(text for text, _ in evidence)}
        for claim, evidence in claims.items()
    ]
    caption = (
        "The paper's claims. Signed figures are differences in accuracy, in percentage points with their 95% "
        "intervals, and count as evidence at a corrected p under 0.05; 'not shown' means that none does. "
        "Times are of the method alone, without its features."
    )
    return Table("claims", caption, rows, title="The paper's claims")


def summarize_verdicts(paper: str, claims: dict[str, ClaimEvidence], verb: str = "reproduces") -> str:
    """Return two sentences that name the paper and count the verdicts on its claims.

    >>> summarize_verdicts("Lee", {"a": [("", 1)], "b": [("", 1)], "c": [("", -1)], "d": []})
    'This report reproduces Lee. Of 4 claims, 2 hold, 1 does not hold and 1 was not run.'
    """
    counts = Counter(map(verdict, claims.values()))
    clauses = [
        format_count(counts[name], *phrases) for name, phrases in _VERDICT_PHRASES.items() if counts[name]
    ]
    verdicts = join_with_and(clauses, len(_VERDICT_PHRASES))
    return f"This report {verb} {paper}. Of {len(claims)} claims, {verdicts}."

"""Verdicts on a paper's claims, from the measurements alone."""

from collections import Counter

from fewface.evaluation.stats.by_person import Comparison
from fewface.reporting.document import Table, p_is, points
from fewface.reporting.text.wording import listed
from fewface.text import counted

Evidence = list[tuple[str, int]]  # a finding, and whether it is for (1), against (-1) or neither (0)
_SAID = {
    "holds": ("holds", "hold"),
    "holds in part": ("holds in part", "hold in part"),
    "mixed": ("has mixed evidence", "have mixed evidence"),
    "not shown": ("is not shown", "are not shown"),
    "does not hold": ("does not hold", "do not hold"),
    "not run": ("was not run", "were not run"),
}


def finding(what: str, test: Comparison) -> tuple[str, int]:
    return f"{what} {points(test.difference)} ({p_is(test.p)})", test.sign


def verdict(evidence: Evidence) -> str:
    """
    >>> [verdict([("", sign) for sign in signs]) for signs in ([1, 1], [1, 0], [1, -1], [0], [0, -1], [])]
    ['holds', 'holds in part', 'mixed', 'not shown', 'does not hold', 'not run']
    """
    signs = {sign for _, sign in evidence}
    if 1 in signs:
        return "mixed" if -1 in signs else "holds in part" if 0 in signs else "holds"
    return "does not hold" if -1 in signs else "not shown" if signs else "not run"


def claims_table(claims: dict[str, Evidence]) -> Table:
    return Table(
        "claims",
        "The paper's claims. Signed figures are points of accuracy, and count as evidence at a corrected p "
        "under 0.05; 'not shown' means that none does. Times are of the method alone, without its features.",
        [
            {
                "claim": claim,
                "verdict": verdict(evidence),
                "measured": "; ".join(text for text, _ in evidence),
            }
            for claim, evidence in claims.items()
        ],
        title="The paper's claims",
    )


def tally(paper: str, claims: dict[str, Evidence], verb: str = "reproduces") -> str:
    """
    >>> tally("Lee", {"a": [("", 1)], "b": [("", 1)], "c": [("", -1)], "d": []})
    'This report reproduces Lee. Of 4 claims, 2 hold, 1 does not hold and 1 was not run.'
    """
    counts = Counter(map(verdict, claims.values()))
    said = [counted(counts[name], *words) for name, words in _SAID.items() if counts[name]]
    return f"This report {verb} {paper}. Of {len(claims)} claims, {listed(said, len(_SAID))}."

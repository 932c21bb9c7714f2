"""What strangers score against galleries of other people: a model's known scores, or else the cohort's."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fewface.config.schema import FUSION, Recipe
from fewface.datasets import cohort
from fewface.errors import InputError
from fewface.evaluation.fitted import Fitted
from fewface.evaluation.known_scores import KnownScores, extended, known_for
from fewface.gallery.bounds import beyond, capped
from fewface.gallery.identifier import Identifier
from fewface.gallery.impostors import Impostors, impostors

MAX_PEOPLE = cohort.N_PEOPLE // 2  # in a gallery of the cohort's; the others are its strangers
_MAX_PHOTOS, _MAX_COSTLY, _STRANGERS = 100, 4, 60
_FEW_PEOPLE = 10  # in a smaller gallery, who is in it decides how strangers score
_FEWEST_PAIRS = 20  # a smaller gallery has too few people to show that they are more alike than usual


class Reference(NamedTuple):
    """A threshold that suits other people, its `margin` above their `impostors`' mean, and their spread."""

    threshold: float
    margin: float
    spread: float
    basis: str

    def moved_to(self, own: Impostors, top: float) -> float:
        """The threshold, raised as far as the gallery's own scores are higher or wider. Never lowered."""
        mean = np.average(own.scores, weights=own.weights)
        spread = math.sqrt(np.average((own.scores - mean) ** 2, weights=own.weights))
        by_chance = self.spread * (1 + 2 / math.sqrt(own.n_people))
        wider = max(1, spread / by_chance) if by_chance else 1
        moved = max(self.threshold, capped(mean + wider * self.margin, own.scores.max(), top))
        # Of two people one is left, and scores against a single person are on another scale.
        return float(max(moved, own.scores.max()) if own.n_people > 2 else moved)


def known_scores(identifier: Identifier) -> KnownScores | None:
    """A fusion's scores are its first member's, but for the few that another raises."""
    recipe = identifier.recipe.joins[0] if identifier.recipe.estimator == FUSION else identifier.recipe
    if recipe != Recipe(estimator="fewface.CosineClassifier"):
        return None
    return known_for(identifier.parts[0].weights)


def lowest_borrowed_rate(identifier: Identifier) -> float:
    return 0.001 if known_scores(identifier) and len(identifier.parts) == 1 else 0.005


def reference_for(
    identifier: Identifier, fitted: Fitted, counts: np.ndarray, rate: float, top: float
) -> Reference:
    """`counts` are the photos of each person. Other people are only a guide, so it aims below the rate."""
    if known := known_scores(identifier):
        return _from_known(known, counts, rate / 3)
    n = min(len(counts), MAX_PEOPLE)
    most = min(_MAX_COSTLY if identifier.costly else cohort.N_PHOTOS, _MAX_PHOTOS // n)
    shape = np.sort(counts)[np.linspace(0, len(counts) - 1, n).round().astype(int)].clip(max=most)
    strangers, own = _rehearsed(identifier, tuple(shape.tolist()))
    threshold = extended(lambda tail: float(np.quantile(strangers, 1 - tail)), rate / 3, last=1 / 60)
    least = _against_cohort(identifier, fitted, rate, top) if n < _FEW_PEOPLE else threshold
    return Reference(max(threshold, least), threshold - own.mean(), own.std(), "ORL's people as stand-ins")


def _against_cohort(identifier: Identifier, fitted: Fitted, rate: float, top: float) -> float:
    """From the cohort's scores against the gallery itself, less those who may be enrolled in it."""
    framings = [False] if all(part.costly for part in identifier.parts) else [False, True]
    probes = [identifier.of_cohort(photo, close) for close in framings for photo in range(2)]
    scores = identifier.answer(fitted, np.concatenate(probes)).score.reshape(len(probes), -1)
    strangers = np.argsort(scores.max(axis=0))[: -len(fitted.classes)]
    return beyond(scores[:, strangers].ravel(), 1 + math.log(0.05 / rate), top)


def _from_known(known: KnownScores, counts: np.ndarray, tail: float) -> Reference:
    usual, least = (known.level(tail / pairs) for pairs in (counts.sum(), _FEWEST_PAIRS))
    others = math.log(counts.sum() - counts.mean())
    mean, spread = (np.interp(others, np.log(known.sizes), row) for row in (known.means, known.spreads))
    chance = spread / (len(counts) - 1)  # the mean of so few is often this much higher, and it means nothing
    return Reference(
        max(usual, least), usual - mean - chance, spread, "the model's known scores of strangers"
    )


@lru_cache(maxsize=32)
def _rehearsed(identifier: Identifier, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The scores of strangers, and of `impostors`, in galleries whose people have `shape` photos."""
    n_photos = max(2, *shape) if identifier.costly else cohort.N_PHOTOS
    samples = np.stack([identifier.of_cohort(photo, False) for photo in range(n_photos)])
    label, rng = np.repeat(np.arange(len(shape)), shape), np.random.default_rng(0)
    strangers, own = [], []
    for _ in range(max(10, 100 // len(shape))):
        people, photos = rng.permutation(cohort.N_PEOPLE), rng.permutation(len(samples))
        gallery = samples[np.concatenate([photos[:count] for count in shape]), people[label]]
        probes = rng.permutation(np.concatenate(samples[:, people[len(shape) :]]))[:_STRANGERS]
        strangers.append(identifier.answer(identifier.fit(gallery, label), probes).score)
        try:  # among more people, leaving one out hardly changes the scores
            own.append(
                impostors(identifier, gallery, label, label).scores if len(shape) < 5 else strangers[-1]
            )
        except InputError:
            own.append(strangers[-1])
    return np.concatenate(strangers), np.concatenate(own)

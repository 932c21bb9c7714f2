"""Stacked autoencoders that turn a varied face into the neutral one, with SRC on their codes."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.stats import rankdata

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.baselines.sparse_representation import SRCClassifier
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.scoring import Labelled
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, CountOrZero, Flag, NonNegative, Positive, Shape

_SPREAD = 0.3  # of an image's pixels, so that nearly all lie within the range of tanh
_ACTIVITY = 0.05  # ρ₀, the mean activity that a unit should have, from 0 to 1
_MARGIN = 1e-6  # keeps an activity from 0 and 1, where the divergence is infinite
_BATCH = 64
_DECAYS, _EPSILON = (0.9, 0.999), 1e-8  # Adam's usual settings


class Layer(NamedTuple):
    """The encoder ``f(x) = tanh(Wx + b)``, and the decoder ``g(h) = tanh(Wᵀh + c)``. `weights` is Wᵀ."""

    weights: np.ndarray
    code_bias: np.ndarray
    face_bias: np.ndarray

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return np.tanh(rows @ self.weights + self.code_bias)


def gradient(layer: Layer, neutral: np.ndarray, varied: np.ndarray, likeness: float, quiet: float) -> Layer:
    """Differentiate the loss of `AutoencoderClassifier` on pairs of rows."""
    n, inputs = len(neutral), np.stack([neutral, varied])
    codes = layer.encode(inputs)
    rebuilt = np.tanh(codes[1] @ layer.weights.T + layer.face_bias)
    at_output = 2 / n * (rebuilt - neutral) * (1 - rebuilt**2)
    activity = ((codes.mean(axis=1, keepdims=True) + 1) / 2).clip(_MARGIN, 1 - _MARGIN)
    at_codes = 2 * likeness / n * (codes - codes[::-1])
    at_codes += quiet / (2 * n) * ((1 - _ACTIVITY) / (1 - activity) - _ACTIVITY / activity)
    at_codes[1] += at_output @ layer.weights
    at_codes *= 1 - codes**2
    weights = np.vstack([*inputs, at_output]).T @ np.vstack([*at_codes, codes[1]])
    return Layer(weights, at_codes.sum(axis=(0, 1)), at_output.sum(axis=0))


class AutoencoderClassifier(GenericLearner, ImageClassifier):
    """Stacked supervised autoencoders (Gao et al. 2015).

    Each layer is trained in turn, on pairs of a generic person's neutral image ``x`` and another ``x̃``::

        mean(‖x - g(f(x̃))‖² + λ‖f(x) - f(x̃)‖²) + α Σ (KL(ρ₀ ‖ ρ(x)) + KL(ρ₀ ‖ ρ(x̃)))

    ``f`` and ``g`` are tanh layers with tied weights, and ``ρ`` is a unit's mean activity. The codes are the
    next layer's input, and `SRCClassifier` names the probe from the last.

    Parameters
    ----------
    image_shape, sparsity
        As in `SRCClassifier`.
    equalize : bool
        Whether grey values become their ranks, which equalises an image's histogram, before its z-scores.
    layers : tuple of int
        The units of each layer.
    likeness : float
        λ, which draws the codes of one person together.
    activity_penalty : float
        α, which keeps units mostly off.
    n_steps : int
        Adam's steps for each layer, on 64 pairs each.
    learning_rate : float
        The size of its first step, which falls linearly to nothing.
    random_state : int
        Seeds the first weights and the choice of pairs.

    Examples
    --------
    >>> faces = np.random.default_rng(0).uniform(0, 255, (6, 64))
    >>> model = AutoencoderClassifier(layers=(32,), n_steps=20)
    >>> model.fit(faces[:2], ["ann", "bob"], generic=(faces[2:], ["cy", "cy", "dan", "dan"])) is model
    True
    >>> model.predict(faces[:2] / 2).tolist()
    ['ann', 'bob']
    """

    def __init__(
        self,
        image_shape: Shape | None = None,
        equalize: Flag = True,
        layers: Annotated[tuple[Count, ...], Field(min_length=1)] = (1024, 1024),
        likeness: NonNegative = 1,
        activity_penalty: NonNegative = 0.001,
        n_steps: Count = 200,
        learning_rate: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.001,
        sparsity: Positive = 0.001,
        random_state: CountOrZero = 0,
    ) -> None:
        self.image_shape = image_shape
        self.equalize = equalize
        self.layers = layers
        self.likeness = likeness
        self.activity_penalty = activity_penalty
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.sparsity = sparsity
        self.random_state = random_state

    def _train(self, rows: np.ndarray, pairs: np.ndarray, n_units: int, rng: np.random.Generator) -> Layer:
        shape = rows.shape[1], n_units
        weights = rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))
        layer = Layer(*(part.astype(np.float32) for part in (weights, np.zeros(n_units), np.zeros(shape[0]))))
        moments = [np.zeros((2, *part.shape), np.float32) for part in layer]
        for step in range(1, self.n_steps + 1):
            neutral, varied = rows[rng.choice(pairs, min(_BATCH, pairs.shape[1]), replace=False, axis=1)]
            slopes = gradient(layer, neutral, varied, float(self.likeness), float(self.activity_penalty))
            rate = float(self.learning_rate) * (1 - (step - 1) / self.n_steps)
            rate *= (1 - _DECAYS[1] ** step) ** 0.5 / (1 - _DECAYS[0] ** step)
            for part, slope, (mean, square) in zip(layer, slopes, moments, strict=True):
                mean += (1 - _DECAYS[0]) * (slope - mean)
                square += (1 - _DECAYS[1]) * (slope**2 - square)
                part -= rate * mean / (np.sqrt(square) + _EPSILON)
        return layer

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        rows = _SPREAD * normalize_rows(rankdata(rows, axis=1) if self.equalize else rows, "zscore")
        for layer in self.layers_:
            rows = layer.encode(rows)
        return rows

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: Labelled | None = None) -> None:
        rows, labels = generic or (gallery, people)
        pairs, rng = np.array(self._pairs(labels)), np.random.default_rng(self.random_state)
        self.layers_: list[Layer] = []
        for n_units in self.layers:
            self.layers_.append(self._train(self._codes(rows).astype(np.float32), pairs, n_units, rng))
        src = SRCClassifier((1, self.layers[-1]), sparsity=self.sparsity, fusion="sum")
        self.src_ = src.fit(self._codes(gallery), people)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.src_.class_scores(self._codes(probes))

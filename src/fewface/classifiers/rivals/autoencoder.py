"""Stacked autoencoders that map any face of a person to their neutral one, with SRC on the codes."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.stats import rankdata

from fewface.classifiers.base import ImageClassifier
from fewface.classifiers.baselines.sparse_representation import SRCClassifier
from fewface.classifiers.generic_learning import GenericLearner
from fewface.classifiers.scoring import LabelledRows
from fewface.imaging.patches import normalize_rows
from fewface.param_validation import Count, CountOrZero, Flag, NonNegative, Positive, Shape

# Each image is scaled to this standard deviation, so that nearly all pixels lie within the range of tanh.
_INPUT_DEVIATION = 0.3
_TARGET_ACTIVITY = 0.05  # ρ₀, the mean activity that a unit should have, on a scale from 0 to 1.
_ACTIVITY_MARGIN = 1e-6  # Keeps an activity away from 0 and 1, where the KL divergence is infinite.
_BATCH_SIZE = 64  # The number of image pairs in one training step.

# The usual settings of the Adam optimizer.
_ADAM_BETA1 = 0.9
_ADAM_BETA2 = 0.999
_ADAM_EPSILON = 1e-8


class AutoencoderLayer(NamedTuple):
    """The parameters of an encoder ``f(x) = tanh(Wx + b)`` and its decoder ``g(h) = tanh(Wᵀh + c)``."""

    weights: np.ndarray  # Wᵀ, of shape (n_inputs, n_units).
    encoder_bias: np.ndarray  # b, of shape (n_units,).
    decoder_bias: np.ndarray  # c, of shape (n_inputs,).

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """Return the code ``f(x)`` of each row."""
        return np.tanh(rows @ self.weights + self.encoder_bias)


def loss_gradient(
    layer: AutoencoderLayer, neutral: np.ndarray, varied: np.ndarray, likeness: float, activity_penalty: float
) -> AutoencoderLayer:
    """Return the gradient of `AutoencoderClassifier`'s loss with respect to each of a layer's parameters.

    Row ``i`` of `neutral` and row ``i`` of `varied` show the same person.
    """
    n_pairs = len(neutral)
    inputs = np.stack([neutral, varied])
    codes = layer.encode(inputs)
    reconstructed = np.tanh(codes[1] @ layer.weights.T + layer.decoder_bias)
    output_gradient = 2 / n_pairs * (reconstructed - neutral) * (1 - reconstructed**2)
    activity = ((codes.mean(axis=1, keepdims=True) + 1) / 2).clip(_ACTIVITY_MARGIN, 1 - _ACTIVITY_MARGIN)
    divergence_slope = (1 - _TARGET_ACTIVITY) / (1 - activity) - _TARGET_ACTIVITY / activity
    code_gradient = 2 * likeness / n_pairs * (codes - codes[::-1])
    code_gradient += activity_penalty / (2 * n_pairs) * divergence_slope
    code_gradient[1] += output_gradient @ layer.weights
    code_gradient *= 1 - codes**2
    # The weights are tied, so one product sums their gradients in the encoder and in the decoder.
    weight_gradient = np.vstack([*inputs, output_gradient]).T @ np.vstack([*code_gradient, codes[1]])
    return AutoencoderLayer(weight_gradient, code_gradient.sum(axis=(0, 1)), output_gradient.sum(axis=0))


class AutoencoderClassifier(GenericLearner, ImageClassifier):
    """Stacked supervised autoencoders (Gao et al. 2015).

    Each layer is trained in turn, on pairs of a generic person's neutral image ``x`` and another ``x̃``::

        mean(‖x - g(f(x̃))‖² + λ‖f(x) - f(x̃)‖²) + α Σ (KL(ρ₀ ‖ ρ(x)) + KL(ρ₀ ‖ ρ(x̃)))

    ``f`` and ``g`` are tanh layers with tied weights, and ``ρ`` is a unit's mean activity. The codes are the
    next layer's input, and `SRCClassifier` identifies the probe from the last layer's codes.

    Parameters
    ----------
    image_shape, sparsity
        As in `SRCClassifier`.
    equalize : bool
        Whether to equalize each image's histogram, by ranking its grey values, before it is standardized.
    layers : tuple of int
        The number of units in each layer.
    likeness : float
        λ, which draws the codes of one person together.
    activity_penalty : float
        α, which keeps units mostly off.
    n_steps : int
        The number of Adam steps for each layer, on 64 pairs each.
    learning_rate : float
        The initial learning rate, which falls linearly to zero.
    random_state : int
        Seeds the initial weights and the choice of pairs.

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

    def _train_layer(
        self, rows: np.ndarray, pairs: np.ndarray, n_units: int, rng: np.random.Generator
    ) -> AutoencoderLayer:
        """Return a layer trained by Adam. `pairs`, ``(2, n_pairs)``, indexes the neutral and varied rows."""
        n_inputs = rows.shape[1]
        weights = rng.uniform(-1, 1, (n_inputs, n_units)) * np.sqrt(6 / (n_inputs + n_units))
        layer = AutoencoderLayer(
            weights.astype(np.float32), np.zeros(n_units, np.float32), np.zeros(n_inputs, np.float32)
        )
        moments = [np.zeros((2, *parameter.shape), np.float32) for parameter in layer]
        batch_size = min(_BATCH_SIZE, pairs.shape[1])
        for step in range(1, self.n_steps + 1):
            neutral, varied = rows[rng.choice(pairs, batch_size, replace=False, axis=1)]
            gradients = loss_gradient(
                layer, neutral, varied, float(self.likeness), float(self.activity_penalty)
            )
            rate = float(self.learning_rate) * (1 - (step - 1) / self.n_steps)
            rate *= (1 - _ADAM_BETA2**step) ** 0.5 / (1 - _ADAM_BETA1**step)
            for parameter, gradient, (mean, mean_square) in zip(layer, gradients, moments, strict=True):
                mean += (1 - _ADAM_BETA1) * (gradient - mean)
                mean_square += (1 - _ADAM_BETA2) * (gradient**2 - mean_square)
                parameter -= rate * mean / (np.sqrt(mean_square) + _ADAM_EPSILON)
        return layer

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        """Return the codes of flattened images after all layers that have been trained so far."""
        if self.equalize:
            rows = rankdata(rows, axis=1)
        rows = _INPUT_DEVIATION * normalize_rows(rows, "zscore")
        for layer in self.layers_:
            rows = layer.encode(rows)
        return rows

    def _fit(self, gallery: np.ndarray, people: np.ndarray, generic: LabelledRows | None = None) -> None:
        training_rows, training_labels = generic or (gallery, people)
        pairs = np.array(self._variation_pairs(training_labels))
        rng = np.random.default_rng(self.random_state)
        self.layers_: list[AutoencoderLayer] = []
        for n_units in self.layers:
            layer_inputs = self._codes(training_rows).astype(np.float32)
            self.layers_.append(self._train_layer(layer_inputs, pairs, n_units, rng))
        src = SRCClassifier((1, self.layers[-1]), sparsity=self.sparsity, fusion="sum")
        self.src_ = src.fit(self._codes(gallery), people)

    def _score(self, probes: np.ndarray) -> np.ndarray:
        return self.src_.class_scores(self._codes(probes))

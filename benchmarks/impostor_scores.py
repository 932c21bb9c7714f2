"""Measure the impostor score distributions that ship with fewface, and write their JSON files.

Run ``python -m benchmarks.impostor_scores``. It needs dlib and the datasets that `benchmarks.strangers` does.
"""

import json

import numpy as np

from benchmarks.face_samples import load_samples, starter_recognizer
from fewface.datasets.builtin.lfw import LFW
from fewface.evaluation.similarity.impostor_distribution import DISTRIBUTIONS_FOLDER, ImpostorDistribution
from fewface.evaluation.similarity.reference_matcher import PATCH_MATCHER_ID, PatchReferenceMatcher
from fewface.files.atomic import write_if_changed

_COMMAND = "python -m benchmarks.impostor_scores"


def measure_patch_matcher() -> ImpostorDistribution:
    """Return the patch matcher's impostor quantiles. Each is the highest of three datasets."""
    tails = [0.5, 0.1, 0.03, 0.01, 3e-3, 1e-3]
    levels = []
    for dataset in ("lfw-158", "faces96", "yaleb"):
        samples, person, has_face, _ = load_samples(dataset, with_dlib=False)
        kept = has_face & (person < 40)
        samples, person = samples[kept], person[kept]
        scores = PatchReferenceMatcher().score_matrix(samples, samples)[person[:, None] != person]
        levels.append(np.quantile(scores, 1 - np.array(tails)))
    source = f"{_COMMAND}: up to 40 people each of LFW, Faces96 and Extended Yale B"
    return ImpostorDistribution(
        PATCH_MATCHER_ID, source, tails, np.max(levels, axis=0).astype(float).round(4).tolist()
    )


def measure_dlib() -> ImpostorDistribution:
    """Return the quantiles of dlib's cosines between LFW's development people, with one photo each."""
    tails = [0.5, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5]
    samples, person, has_face, _ = load_samples("lfw", with_dlib=True, development=True)
    first_photos = np.unique(person[has_face], return_index=True)[1]
    embeddings = samples[has_face][first_photos].astype(np.float64)
    cosines = embeddings @ embeddings.T
    levels = np.quantile(cosines[np.triu_indices(len(embeddings), 1)], 1 - np.array(tails))
    source = f"{_COMMAND}: one photo each of {len(embeddings):,} people. {LFW.credit}"
    return ImpostorDistribution(starter_recognizer("dlib").weights, source, tails, levels.round(4).tolist())


def main() -> None:
    for stem, distribution in {"dlib": measure_dlib(), "patches": measure_patch_matcher()}.items():
        fields = distribution._asdict().items()
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields if value]
        write_if_changed(DISTRIBUTIONS_FOLDER / f"{stem}.json", "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

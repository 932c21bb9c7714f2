"""Bringing the header of an earlier gallery format up to date. The arrays of all formats are the same."""

from typing import Any

import numpy as np

from fewface.detectors.alignment import choose_crop, looks_aligned
from fewface.detectors.builtin.haar import HAAR
from fewface.evaluation.identification.open_set import DEFAULT_FPIR
from fewface.recognition.recognizer import split_parts

VERSION = 3


def migrated(header: dict[str, Any], samples: np.ndarray) -> dict[str, Any]:
    """Return the header in the current format."""
    if header["version"] == 1:
        header = _from_version_1(header, samples)
    if header["version"] == 2:
        header = _from_version_2(header, samples)
    return header


def _from_version_1(header: dict[str, Any], samples: np.ndarray) -> dict[str, Any]:
    """Add the crop setting that version 1 lacked, and note that its hash omits external weight files.

    Grey crops show whether they were aligned. Embeddings do not, so they get ``crop: auto``, which decides
    for each new photo whether to align it.
    """
    if samples.ndim == 2:
        crop = "auto"
    elif looks_aligned(samples):
        crop = "detect"
    else:
        crop = "none"
    method = dict(header["method"])
    method["folders"] = [method.pop("folder")]
    return header | {
        "version": 2,
        "method": method,
        "framing": {"crop": crop, "folders": []},
        "rate": header["rate"] or DEFAULT_FPIR,
        "partial_weights": bool(header["method"]["weights"]),
    }


def _from_version_2(header: dict[str, Any], samples: np.ndarray) -> dict[str, Any]:
    """Drop version 2's threshold, which was for raw scores, and record who chose the crop setting.

    ``crop: none`` counts as fewface's choice, and not the user's, if fewface would choose it for the first
    three samples.
    """
    crops = [np.dstack([crop] * 3) for part in split_parts(samples[:3]) if part.ndim == 3 for crop in part]
    inferred = header["framing"]["crop"] == "none" and bool(crops) and choose_crop(crops, HAAR).crop == "none"
    return header | {
        "version": 3,
        "framing": header["framing"] | {"crop_inferred": inferred},
        "calibration": None,
    }

"""Face identification with one photo, or a few, of each person.

Public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

MODULES = {
    "CNRClassifier": "classifiers.cnr",
    "PatchCNRClassifier": "classifiers.patch_cnr",
    "RobustCNRClassifier": "classifiers.robust",
    "FusionClassifier": "classifiers.fusion",
    "NearestSubspaceClassifier": "classifiers.subspace",
    "ModularLRCClassifier": "classifiers.subspace",
    "TwoDPCAClassifier": "classifiers.two_dpca",
    "VirtualFacesClassifier": "classifiers.two_dpca",
    "SRCClassifier": "classifiers.sparse",
    "MultiScaleCRCClassifier": "classifiers.multiscale",
    "ExtendedCNRClassifier": "classifiers.extended",
    "EigenfacesClassifier": "classifiers.eigenfaces",
    "LBPClassifier": "classifiers.lbp",
    "CosineClassifier": "classifiers.cosine",
    "PCANetClassifier": "classifiers.pcanet",
    "LTPClassifier": "classifiers.ltp",
    "GradientfacesClassifier": "classifiers.gradientfaces",
    "TwoStepClassifier": "classifiers.two_step",
    "ImprovedNNClassifier": "classifiers.improved_nn",
    "LGCClassifier": "classifiers.lgc",
    "MultiPhaseCRCClassifier": "classifiers.multiphase",
    "FuzzyMarginClassifier": "classifiers.fuzzy_margin",
    "AutoencoderClassifier": "classifiers.autoencoder",
    "JointCRClassifier": "classifiers.joint",
    "BruteForceClassifier": "search.brute",
    "DMLANNClassifier": "search.dmlann",
    "DEMClassifier": "search.dem",
    "ClusterTreeClassifier": "search.tree",
    "KDTreeClassifier": "search.kdtree",
    "ChiSquareIndex": "search.index",
    "chi2_distances": "search.chi2",
    "Gallery": "gallery.gallery",
}

__all__ = list(MODULES)


def __getattr__(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

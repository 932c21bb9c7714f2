"""Face identification with one photo, or a few, of each person.

Public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

# The module that defines each public name that a method may use.
MODULES = {
    "CNRClassifier": "classifiers.cnr.classifier",
    "PatchCNRClassifier": "classifiers.cnr.patch_cnr",
    "RobustCNRClassifier": "classifiers.robust.classifier",
    "FusionClassifier": "classifiers.fusion.classifier",
    "NearestSubspaceClassifier": "classifiers.baselines.nearest_subspace",
    "ModularLRCClassifier": "classifiers.baselines.nearest_subspace",
    "TwoDPCAClassifier": "classifiers.baselines.two_dpca",
    "VirtualFacesClassifier": "classifiers.baselines.two_dpca",
    "SRCClassifier": "classifiers.baselines.sparse_representation",
    "MultiScaleCRCClassifier": "classifiers.baselines.multiscale_crc",
    "ExtendedCNRClassifier": "classifiers.cnr.extended_cnr",
    "EigenfacesClassifier": "classifiers.baselines.eigenfaces",
    "LBPClassifier": "classifiers.baselines.lbp",
    "CosineClassifier": "classifiers.baselines.cosine",
    "PCANetClassifier": "classifiers.rivals.pcanet",
    "LTPClassifier": "classifiers.rivals.ltp",
    "GradientfacesClassifier": "classifiers.rivals.gradientfaces",
    "TwoStepClassifier": "classifiers.rivals.two_step",
    "ImprovedNNClassifier": "classifiers.rivals.improved_nn",
    "LGCClassifier": "classifiers.rivals.lgc",
    "MultiPhaseCRCClassifier": "classifiers.rivals.multiphase_crc",
    "FuzzyMarginClassifier": "classifiers.rivals.fuzzy_margin",
    "AutoencoderClassifier": "classifiers.rivals.autoencoder",
    "JointCRClassifier": "classifiers.rivals.joint_cr",
    "BruteForceClassifier": "search.baselines.brute_force",
    "DMLANNClassifier": "search.dmlann.classifier",
    "DEMClassifier": "search.dmlann.dem",
    "ClusterTreeClassifier": "search.baselines.cluster_tree",
    "KDTreeClassifier": "search.baselines.kdtree",
    "ChiSquareIndex": "search.index.chi_square_index",
    "chi2_distances": "search.chi2",
    "Gallery": "gallery.gallery",
}
# The same for the functions that run methods. No result depends on their code.
_FUNCTIONS = {
    "evaluate": "workbench.evaluation",
    "load_dataset": "workbench.dataset",
    "load_study": "workbench.running",
    "run": "workbench.running",
}

__all__ = list(MODULES)  # A star import leaves the functions out, since their names are so common.


def __getattr__(name: str) -> Any:
    if name not in __dir__():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{(MODULES | _FUNCTIONS)[name]}"), name)


def __dir__() -> list[str]:
    return list(MODULES | _FUNCTIONS)

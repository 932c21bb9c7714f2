"""Collaborative neighbour representation (CNR), the method of Iqbal et al. (2018).

The paper is "Robust Face Recognition under Limited Training Sample Scenario using Linear Representation"
(doi:10.3837/tiis.2018.07.011). Its symbols are used throughout this package:

    y     The probe, or one patch of it, as a vector.
    aᵢ    An *atom*: one gallery sample, real or virtual, or the same patch of it.
    D     The *dictionary*, whose columns are the atoms. Arrays here hold atoms as rows, so `atoms` is Dᵀ.
    x     The *code* of y: one coefficient for each atom, such that y ≈ Dx.
    D_c   The atoms of person c, which the paper calls Aᵢ. Their coefficients are x_c.
    λ     `ridge`, the penalty on every coefficient.
    σ     `locality`, the penalty on the coefficients of atoms that are far from y.

`patch_cnr` is the whole of the paper's Algorithm 1, and `classifier` is its steps 7 to 10:

    2-4    Add symmetric faces (Eq. 11) and blends (Eq. 12).    `fewface.imaging.virtual`
    5-6    Cut the images into patches, and normalize them.     `fewface.imaging.patches`
    7      Code each patch of the probe (Eq. 9 and 10).         `ridge_coding`
    8      Compute each person's residual (Eq. 5).              `residuals`
    9-10   Combine the patches, and pick a person (Eq. 6).      `patch_fusion`

docs/cnr-paper.md lists the choices that the paper leaves open. `extended_cnr` is not from this paper.
"""

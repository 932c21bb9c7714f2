import numpy as np
import pytest

from fewface.classifiers.cnr.patch_fusion import fuse_residuals

FUSIONS = ["vote", "sum", "inverse-sum", "best"]


def one_probe(*patches):
    return np.array(patches, dtype=float)[:, None]


@pytest.mark.parametrize(("winner", "fusion"), list(enumerate(FUSIONS)))
def test_each_rule_picks_a_different_winner(winner, fusion):
    residuals = one_probe([1, 2, 1.01, 90], [1, 2, 1.01, 90], [90, 2, 1, 0.5], [90, 2, 90, 90])
    assert fuse_residuals(residuals, fusion).argmax() == winner


def test_equal_votes_go_to_the_smaller_sum():
    assert fuse_residuals(one_probe([1, 2], [9, 1]), "vote").argmax() == 1
    assert fuse_residuals(one_probe([1, 9], [2, 1]), "vote").argmax() == 0


@pytest.mark.parametrize("fusion", FUSIONS)
def test_an_abstaining_patch_changes_no_ranking(fusion):
    scores = fuse_residuals(one_probe([3, 1, 2], [np.inf] * 3), fusion)
    assert scores.argsort().tolist() == [[0, 2, 1]]
    assert not fuse_residuals(one_probe([np.inf] * 3), fusion).any()

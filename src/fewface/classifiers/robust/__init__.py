"""Robust CNR: CNR on aligned patches of gradient maps, which tolerates harsh light and occlusion."""

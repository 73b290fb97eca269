"""Fitting models: the optimiser, the loop, checkpoints and the protocol around them."""

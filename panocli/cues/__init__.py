"""Compute the features of image pairs: one module or package for each cue."""

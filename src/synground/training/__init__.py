"""Fitting weights. Inference needs none of this, except to set up towers other than the default."""

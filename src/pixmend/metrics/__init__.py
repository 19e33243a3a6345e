"""Scores of NumPy pictures, in float64."""

"""Scoring any predictor by any protocol."""

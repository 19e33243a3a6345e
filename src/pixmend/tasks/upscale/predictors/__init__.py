"""One predictor for networks, and one for the trivial method."""

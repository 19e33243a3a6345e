"""The predictor for all models, and one for the trivial method."""

from pixmend.tasks.depth.predictors.estimator import Estimator
from pixmend.tasks.depth.predictors.plain import BlindGuess

__all__ = ["BlindGuess", "Estimator"]

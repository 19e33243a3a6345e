"""One predictor for each kind of model, and one for the trivial methods."""

from pixmend.tasks.hdr.predictors.gain import GainPredictor
from pixmend.tasks.hdr.predictors.plain import OwnPredictor, Trivial
from pixmend.tasks.hdr.predictors.sritmo import SritmoPredictor

__all__ = ["GainPredictor", "OwnPredictor", "SritmoPredictor", "Trivial"]

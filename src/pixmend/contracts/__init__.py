"""What a task gives the engines, and what it gets from them. Importing this loads no PyTorch."""

from pixmend.contracts.predicting import (
    RUN_AND_EVAL,
    Architecture,
    Calibration,
    Footprint,
    Network,
    Options,
    Predictor,
    Region,
    Window,
    option,
    require_finite,
)
from pixmend.contracts.scoring import Example, Item, Protocol
from pixmend.contracts.task import Demo, Signature, Task
from pixmend.contracts.training import Batch, Dataset, Draw, Phase, Sample, Start, Tensors, Training

__all__ = [
    "RUN_AND_EVAL",
    "Architecture",
    "Batch",
    "Calibration",
    "Dataset",
    "Demo",
    "Draw",
    "Example",
    "Footprint",
    "Item",
    "Network",
    "Options",
    "Phase",
    "Predictor",
    "Protocol",
    "Region",
    "Sample",
    "Signature",
    "Start",
    "Task",
    "Tensors",
    "Training",
    "Window",
    "option",
    "require_finite",
]

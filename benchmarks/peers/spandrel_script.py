"""The plain way to upscale with spandrel: `spandrel_script.py MODEL INPUT OUTPUT`, on a photo or a folder."""

import sys
from pathlib import Path

import cv2
import numpy as np
import spandrel
import torch

checkpoint, source, target = map(Path, sys.argv[1:])
model = spandrel.ModelLoader().load_from_file(checkpoint).eval()


def enlarge(rgb: np.ndarray) -> np.ndarray:
    result = model(torch.from_numpy(rgb).permute(2, 0, 1)[None].float() / 255)
    return (result[0].permute(1, 2, 0) * 255).round().byte().numpy()


jobs = [(source, target)]
if source.is_dir():
    target.mkdir(exist_ok=True)
    jobs = [(path, target / path.name) for path in sorted(source.iterdir())]
for path, output in jobs:
    cv2.imwrite(str(output), cv2.cvtColor(enlarge(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)), cv2.COLOR_RGB2BGR))

"""The plain way to upscale with spandrel: `spandrel_script.py DEVICE MODEL INPUT OUTPUT`, on a photo, folder or MP4."""

import sys
from pathlib import Path

import cv2
import numpy as np
import spandrel
import torch

device = sys.argv[1]
checkpoint, source, target = map(Path, sys.argv[2:])
model = spandrel.ModelLoader().load_from_file(checkpoint).to(device).eval()


def enlarge(rgb: np.ndarray) -> np.ndarray:
    result = model(torch.from_numpy(rgb).to(device).permute(2, 0, 1)[None].float() / 255)
    return (result[0].permute(1, 2, 0) * 255).round().byte().cpu().numpy()


def photo(path: Path, output: Path) -> None:
    cv2.imwrite(str(output), cv2.cvtColor(enlarge(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)), cv2.COLOR_RGB2BGR))


def video() -> None:
    """With pixmend's encoder settings, so that only the work around the encoder differs."""
    import av

    from pixmend.media.video import Encoding

    with av.open(source) as reader, av.open(target, "w") as writer:
        old = reader.streams.video[0]
        size = old.codec_context.height * model.scale, old.codec_context.width * model.scale
        codec = Encoding().choose(target, size, np.zeros((1, 1, 3), np.uint8))
        new = writer.add_stream(codec.encoder, old.average_rate, Encoding().encoder_options(codec))
        new.codec_context.height, new.codec_context.width = size
        for frame in reader.decode(old):
            large = np.ascontiguousarray(enlarge(frame.to_ndarray(format="rgb24")))
            writer.mux(new.encode(av.VideoFrame.from_ndarray(large, "rgb24")))
        writer.mux(new.encode(None))


if source.is_dir():
    target.mkdir(exist_ok=True)
    for path in sorted(source.iterdir()):
        photo(path, target / path.name)
elif source.suffix == ".mp4":
    video()
else:
    photo(source, target)

"""The quality figures of docs/upscale.md."""

import tempfile
from pathlib import Path

from PIL import Image

import pixmend
from harness import shared


def quality(folder: Path) -> None:
    """Each built-in model on both benchmarks, and on Set14 with its inputs saved as JPEG at quality 60."""
    data = shared() / "data/sr"
    for scale in (2, 3, 4):
        jpeg = folder / f"x{scale}"
        (jpeg / "LR").mkdir(parents=True)
        (jpeg / "HR").symlink_to(data / "Set14/HR")
        for path in (data / f"Set14/LR_bicubic/X{scale}").iterdir():
            Image.open(path).save(jpeg / f"LR/{path.stem}.jpg", quality=60)
        built_in = f"upscale/x{scale}"
        rows = [("bicubic", None), (built_in, None), (built_in, False)]
        for model, int8 in rows + [(data / "checkpoints/spanf_x4.safetensors", None)] * (scale == 4):
            sets = data / "Set5", data / "Set14", jpeg
            means = [pixmend.evaluate("upscale", source, model, scale=scale, int8=int8).mean for source in sets]
            cells = (f"{mean['psnr']:.2f} / {mean['ssim']:.4f}" for mean in means)
            print(f"x{scale} {Path(model).name}{' float32' * (int8 is False)}", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        quality(Path(scratch))

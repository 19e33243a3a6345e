"""Gather what the built-in upscalers learn from: `python tools/upscale_corpus.py DATA OUT`.

DATA is the `data` folder of PIXMEND_TEST_DATA. Wallpapers and fonts come from these Debian packages:
plasma-workspace-wallpapers mate-backgrounds lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 ukui-wallpapers
fonts-dejavu-core fonts-liberation2

OUT/real holds sharp pictures. OUT/taught holds x4 pairs whose targets are DCTLSA's results: a small network
learns faster from those than from the truth, much of whose detail no input reveals.
"""

import argparse
import string
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import pixmend
from pixmend.files import list_files
from pixmend.media.exr import read_exr
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.ops.colour import linear_to_srgb, quantise
from pixmend.ops.resize import matlab_bicubic, resize
from pixmend.tasks.upscale.augment import shrink

Named = Iterator[tuple[str, np.ndarray]]
TILE = 256


def read(path: Path) -> np.ndarray:
    return PHOTO.preview(PHOTO.read(path).pixels)


def scaled(picture: np.ndarray, factor: float) -> np.ndarray:
    size = round(picture.shape[0] * factor), round(picture.shape[1] * factor)
    if factor < 0.25:  # only to save time
        picture = resize(picture, (3 * size[0], 3 * size[1]), "area")
    return matlab_bicubic(picture, size)


def busiest(name: str, picture: np.ndarray, count: int, side: int = TILE) -> Named:
    """Up to `count` tiles with the most detail; smooth ones teach nothing."""
    rows, cols = (range(length % side // 2, length - side + 1, side) for length in picture.shape[:2])
    tiles = [picture[top : top + side, left : left + side] for top in rows for left in cols]
    detail = [cv2.Laplacian(tile, cv2.CV_32F).std() for tile in tiles]
    for rank, index in enumerate(np.argsort(detail)[::-1][:count]):
        if detail[index] > 10:
            yield f"{name}_{rank}", tiles[index]


def wallpapers(share: Path) -> Named:
    paths = [
        path for path in list_files(share / "backgrounds", (".jpg", ".png"), True) if "Elephants_" not in path.name
    ]
    for folder in sorted(share.glob("wallpapers/*/contents/images")):
        paths += sorted(list_files(folder, (".jpg", ".png")), key=lambda path: path.stat().st_size)[-1:]
    for index, path in enumerate(paths):
        picture = read(path)
        yield f"wallpaper{index}", scaled(picture, min(1100 / max(picture.shape), 0.6))


def panoramas(folder: Path) -> Named:
    for path in list_files(folder, (".exr",)):
        light = read_exr(path)[64:448, :, :3].clip(0)
        light *= 0.25 / np.median(light)
        yield path.stem, quantise(linear_to_srgb(1.2 * light / (1 + light)))


def drawing(fonts: list[Path], rng: np.random.Generator) -> np.ndarray:
    """Text, boxes and strokes, as in screenshots and line art."""
    side = 3 * TILE

    def colour() -> tuple[int, ...]:
        return tuple(rng.integers(256, size=3)) if rng.random() < 0.5 else (int(rng.choice([0, 30, 240, 255])),) * 3

    canvas = Image.new("RGB", (side, side), colour())
    pen = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(4, 30)):
        box = np.sort(rng.integers(-100, side + 100, (2, 2)), axis=0).ravel().tolist()
        shape = rng.choice([pen.rectangle, pen.ellipse])
        shape(box, fill=colour() if rng.random() < 0.5 else None, outline=colour(), width=int(rng.integers(3, 20)))
        pen.line(rng.integers(side, size=4).tolist(), fill=colour(), width=int(rng.integers(3, 16)))
    for _ in range(rng.integers(1, 4)):
        font = ImageFont.truetype(fonts[rng.integers(len(fonts))], int(rng.integers(60, 200)))
        letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 15 + ".,-\n\n\n\n")
        pen.text(rng.integers(-50, side // 2, 2).tolist(), "".join(rng.choice(letters, 80)), colour(), font)
    return scaled(np.asarray(canvas), 1 / 3)


def save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    PHOTO.write(Frame(pixels), path.with_name(f"{path.name}.png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"))
    arguments = parser.parse_args()
    data, out, rng = arguments.data, arguments.out, np.random.default_rng(0)

    photos = {path.stem: read(path) for path in list_files(data / "sr/train", (".webp",)) if "bsds" not in path.name}
    large = dict([*wallpapers(arguments.share), *panoramas(data / "hdr/train")])
    fonts = list_files(arguments.share / "fonts/truetype", (".ttf",), recursive=True)
    drawings = {f"drawing{index}": drawing(fonts, rng) for index in range(40)}
    real = photos | dict(tile for name, picture in large.items() for tile in busiest(name, picture, 3))
    for name, picture in (real | drawings).items():
        save(out / "real" / name, picture)

    # A teacher needs no sharp original, so pictures serve at several sizes. Drawings keep their true targets.
    teacher = pixmend.load(data / "sr/checkpoints/dctlsa_x4.safetensors")
    inputs = {name: shrink(picture, 4) for name, picture in real.items()}
    for name, picture in photos.items():
        inputs[f"{name}_half"] = shrink(picture, 2)[:128, :128]
    for name, picture in large.items():
        inputs |= dict(busiest(f"{name}_third", scaled(picture, 0.37), 2, side=96))
    for name, small in inputs.items():
        save(out / "taught/LR" / name, small)
        save(out / "taught/HR" / name, teacher(small))
    for name, picture in drawings.items():
        save(out / "taught/LR" / name, shrink(picture, 4))
        save(out / "taught/HR" / name, picture)


if __name__ == "__main__":
    main()

"""Make the README's pictures with the default methods, from the package's own samples: `python tools/pictures.py`."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import pixmend
from pixmend.media.depth import DEPTH
from pixmend.media.photo import PHOTO
from pixmend.media.samples import sample_photos
from pixmend.ops.colour import linearise, photograph
from pixmend.ops.resize import resize
from pixmend.tasks.depth.rooms import Rooms
from pixmend.tasks.hdr.predictors.preview import contact_sheet
from pixmend.tasks.hdr.scenes.cameras import at_test_exposure
from pixmend.tasks.hdr.scenes.procedural import panorama
from pixmend.tasks.unroll.footage.backdrops import Still
from pixmend.tasks.unroll.footage.camera import Course, Take
from pixmend.tasks.upscale.augment import shrink

SIZE = 240, 320
Panels = dict[str, np.ndarray]
"""The input and the result, by their labels, as uint8 RGB in the proportions of `SIZE`."""


def _sample(name: str) -> np.ndarray:
    return PHOTO.preview(PHOTO.read(sample_photos()[name]).pixels)


def _film(take: Take, reach: int) -> list[np.ndarray]:
    """The frame at time 0, with `reach` frames on each side."""
    return [take.rolling(time, np.random.default_rng(0)) for time in range(-reach, reach + 1)]


def upscale() -> Panels:
    small, box = shrink(_sample("astronaut"), 4), np.s_[:240, 110:430]
    return {"bicubic x4": resize(small, (512, 512), "cubic")[box], "pixmend x4": pixmend.load("upscale")(small)[box]}


def unroll() -> Panels:
    """A quick pan that speeds up. The readout ratio is given."""
    scene = Still(resize(_sample("rocket"), (320, 480), "area"), 240 + 165j)
    frames = _film(Take(scene, Course(velocity=(44, 0), acceleration=(8, 0)), SIZE, readout=0.9), 2)
    return {"rolling shutter": frames[2], "corrected": pixmend.load("unroll")(frames, readout=0.9)[2]}


def inpaint() -> Panels:
    """A caption that stays in place while the camera pans."""
    scene = Still(resize(_sample("chelsea"), (300, 451), "area"), 235 + 140j)
    frames = np.array(_film(Take(scene, Course(velocity=(2 + 3j, 0.004j)), SIZE, readout=0), 15))
    caption = Image.new("1", (SIZE[1], SIZE[0]))
    ImageDraw.Draw(caption).text((160, 110), "SAMPLE", 1, ImageFont.load_default(68), "mm", stroke_width=2)
    mask = np.array(caption)
    frames[:, mask] = 255
    return {"caption on a clip": frames[15], "removed": pixmend.load("inpaint")(frames, mask=mask)[15]}


def _lighting(light: np.ndarray) -> np.ndarray:
    """The sky, three stops darker, above the first three balls of `--preview`."""
    sky = resize(photograph(light, -3), (160, 320), "area")[:133]
    return np.concatenate([sky, resize(contact_sheet(light)[-256:, :768], (107, 320), "area")])


def hdr() -> Panels:
    photo = photograph(at_test_exposure(np.roll(panorama(1006, 512), -190, axis=1)))
    return {
        "lit by the photo": _lighting(linearise(photo)),
        "lit by the HDR map": _lighting(pixmend.load("hdr")(photo)),
    }


def depth() -> Panels:
    """The middle two thirds of a panorama. The model learnt from seed 0."""
    photo, box = Rooms(seed=7, height=480)[19][0], np.s_[:, 160:800]
    return {"rendered room": photo[box], "depth": DEPTH.preview(pixmend.load("depth")(photo)[..., None])[box]}


def _sheet(panels: Panels) -> Image.Image:
    gap = 4
    sheet = Image.new("RGB", (SIZE[1], 2 * SIZE[0] + gap), "white")
    pen, font = ImageDraw.Draw(sheet, "RGBA"), ImageFont.load_default(22)
    for top, (label, pixels) in zip((0, SIZE[0] + gap), panels.items(), strict=True):
        sheet.paste(Image.fromarray(resize(pixels, SIZE, "area")), (0, top))
        pen.rectangle((0, top, pen.textlength(label, font) + 14, top + 30), (0, 0, 0, 160))
        pen.text((7, top + 15), label, "white", font, "lm")
    return sheet


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "docs/pictures"
    folder.mkdir(exist_ok=True)
    for make in (upscale, unroll, inpaint, hdr, depth):
        _sheet(make()).save(folder / f"{make.__name__}.jpg", quality=92, subsampling=0, optimize=True)

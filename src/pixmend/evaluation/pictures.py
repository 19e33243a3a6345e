"""An item's input, result and truth, made ready for people to look at."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from pixmend.contracts import Item
from pixmend.media.frame import Content
from pixmend.media.photo import PHOTO

ROLES: tuple[str, ...] = ("input", "result", "truth")
LONGEST_SIDE = 1024
DETAIL_SIDE = 512
LOSSLESS_PIXELS = 150_000
STRIP_HEIGHT = 256


@dataclass(frozen=True)
class Comparison:
    """`views` maps each way of looking (an exposure, a detail) to a `data:` address for each role."""

    name: str
    scores: dict[str, float]
    views: dict[str, dict[str, str]]

    def strip(self) -> Image.Image:
        """The roles of the first view side by side, small."""
        addresses = next(iter(self.views.values())).values()
        images = [Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))) for address in addresses]
        shrink = min(1, STRIP_HEIGHT / images[-1].height)
        size = max(1, round(images[-1].width * shrink)), round(images[-1].height * shrink)
        return Image.fromarray(np.hstack([np.asarray(image.resize(size)) for image in images]))


def _address(image: Image.Image) -> str:
    image = image.copy()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    kind, file = "png" if image.width * image.height <= LOSSLESS_PIXELS else "jpeg", io.BytesIO()
    image.save(file, kind, compress_level=3, quality=93, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _middle(images: list[Image.Image]) -> list[Image.Image]:
    """The same central box of each, cut on whole pixels of the first, which is the coarsest."""
    coarse, fine = np.array(images[0].size), np.array(images[-1].size)
    side = np.clip(DETAIL_SIDE * coarse // fine, 1, coarse)
    corners = np.array([(coarse - side) // 2, (coarse - side) // 2 + side])
    boxes = (corners * image.size / coarse for image in images)
    return [image.crop((*box[0], *box[1])) for image, box in zip(images, boxes, strict=True)]


def compare(item: Item, content: Content) -> Comparison | None:
    if item.pictures is None:
        return None
    source, result, truth = item.pictures
    first = Image.fromarray(PHOTO.preview(source))
    # Shown as one picture, result and truth get the same exposure or depth range.
    shown = content.previews(np.concatenate([result, truth]))
    views = {name: [first, *map(Image.fromarray, np.split(both, 2))] for name, both in shown.items()}
    if max(truth.shape[:2]) > LONGEST_SIDE:  # shrinking hides the very detail that a model adds
        name, images = next(iter(views.items()))
        views["detail" if not name else f"detail, {name}"] = _middle(images)
    addresses = {name or "whole": dict(zip(ROLES, map(_address, views[name]), strict=True)) for name in views}
    return Comparison(item.name, item.scores, addresses)

"""Between FFmpeg's frames and RGB arrays.

The matrix and the chroma resampling are ours, on OpenCV: swscale's fast path darkens by a level, its deep
path scales by 256 rather than 257, and its exact path takes twice the time.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import av
import cv2
import numpy as np

RGB, BT709, UNSPECIFIED, BT601 = 0, 1, 2, 6
"""Code points of ITU-T H.273, which FFmpeg uses for its colour tags."""
LIMITED, FULL = 1, 2
RED_BLUE_WEIGHTS = {
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}

# Chroma sits between two rows and on the even columns. On each axis, shrinking exactly undoes enlarging,
# so a round trip does not soften it: a mean undoes _BEFORE and _AFTER, and _HALVING undoes _BETWEEN.
_BEFORE, _AFTER = np.array([[[1, 8, -1]], [[-1, 8, 1]]], np.float32) / 8
_BETWEEN = np.array([[0, -1, 9, 9, -1]], np.float32) / 16
_HALVING = np.array([[1, 0, -8, 16, 46, 16, -8, 0, 1]], np.float32) / 64


@dataclass(frozen=True)
class Colour:
    """A video's colour tags."""

    matrix: int = BT709
    range: int = LIMITED
    primaries: int = BT709
    transfer: int = BT709

    @property
    def hdr(self) -> bool:
        """Whether the transfer is PQ or HLG."""
        return self.transfer in (16, 18)

    def tag(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        target.colorspace, target.color_range = self.matrix, self.range
        target.color_primaries, target.color_trc = self.primaries, self.transfer


@cache
def _affine(colour: Colour, bits: int, peak: int, inverse: bool = False) -> np.ndarray:
    """The 3x4 map from RGB in 0..peak to Y'CbCr codes of `bits`, or back."""
    red, blue = RED_BLUE_WEIGHTS[colour.matrix]
    luma = np.array([red, 1 - red - blue, blue])
    rows = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    step = 2 ** (bits - 8)
    spans = np.full(3, 2**bits - 1) if colour.range == FULL else np.array([219, 224, 224]) * step
    affine = np.eye(4)
    affine[:3, :3] = rows * spans[:, None] / peak
    affine[:3, 3] = np.array([0 if colour.range == FULL else 16, 128, 128]) * step
    return (np.linalg.inv(affine) if inverse else affine)[:3]


def bits_of(layout: av.VideoFormat) -> int:
    return max(component.bits for component in layout.components)


def has_alpha(layout: av.VideoFormat) -> bool:
    return len(layout.components) in (2, 4)


def is_yuv(layout: av.VideoFormat) -> bool:
    return len(layout.components) >= 3 and not layout.is_rgb


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's samples."""
    dtype = np.uint8 if bits_of(frame.format) == 8 else np.uint16
    planes: Any = frame.planes  # their stubs omit the buffer protocol
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width] for p in planes]


def _filter(samples: np.ndarray, kernel: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
    return cv2.filter2D(samples, -1, kernel, into, borderType=cv2.BORDER_REPLICATE)


def _enlarge(chroma: np.ndarray, height: int, width: int, centred: bool) -> np.ndarray:
    if len(chroma) < height:
        tall = np.empty((2 * len(chroma), chroma.shape[1]), chroma.dtype)
        _filter(chroma, _BEFORE.T, tall[::2])
        _filter(chroma, _AFTER.T, tall[1::2])
        chroma = tall
    if chroma.shape[1] < width:
        pair = [_filter(chroma, _BEFORE), _filter(chroma, _AFTER)] if centred else [chroma, _filter(chroma, _BETWEEN)]
        chroma = cv2.merge(pair).reshape(len(chroma), -1)
    return chroma[:height, :width]


def _shrink(chroma: np.ndarray, height: int, width: int) -> np.ndarray:
    if height < len(chroma):
        if len(chroma) % 2:
            chroma = np.pad(chroma, ((0, 1), (0, 0)), mode="edge")
        chroma = cv2.addWeighted(chroma[::2], 0.5, chroma[1::2], 0.5, 0)
    if width < chroma.shape[1]:
        chroma = cv2.filter2D(chroma, -1, _HALVING)[:, ::2]
    return chroma


def decode_pixels(frame: av.VideoFrame, colour: Colour, centred: bool = False) -> np.ndarray:
    """(H, W, 3) RGB, or RGBA if the frame has alpha: uint8 for up to 8 bits, else full-scale uint16.

    `centred` chroma lies between its two columns, as in JPEG.
    """
    layout = frame.format
    bits, alpha = bits_of(layout), has_alpha(layout)
    if not is_yuv(layout):
        if bits > 8:
            return np.ascontiguousarray(frame.to_ndarray(format="rgba64le" if alpha else "rgb48le"))
        return np.ascontiguousarray(frame.to_ndarray(format="rgba" if alpha or layout.has_palette else "rgb24"))
    if not layout.name.startswith("yuv") or layout.is_big_endian or "41" in layout.name:
        frame = frame.reformat(format=f"yuv{'a' * alpha}444p{'16le' * (bits > 8)}")
        bits = bits_of(frame.format)
    luma, blue, red, *rest = _planes(frame)
    peak = np.iinfo(luma.dtype).max
    chroma = [_enlarge(plane, frame.height, frame.width, centred) for plane in (blue, red)]
    rgb = cv2.transform(cv2.merge([luma, *chroma]), _affine(colour, bits, peak, inverse=True))
    return np.dstack([rgb, _rescale(rest[0], peak / (2**bits - 1)).astype(rgb.dtype)]) if alpha else rgb


def _rescale(samples: np.ndarray, factor: float) -> np.ndarray:
    return samples if factor == 1 else np.rint(samples * np.float32(factor))


def _paletted(pixels: np.ndarray) -> av.VideoFrame:
    from PIL import Image

    image = Image.fromarray(pixels[..., :3]).quantize(255, Image.Quantize.MEDIANCUT)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette = np.zeros((256, 4), np.uint8)  # ARGB; the last entry stays transparent
    palette[: len(colours), 0], palette[: len(colours), 1:] = 255, colours
    indices = np.array(image)
    if pixels.shape[2] == 4:
        indices[pixels[..., 3] < 128] = 255
    return av.VideoFrame.from_ndarray((indices, palette), "pal8")  # pyright: ignore[reportArgumentType]


def encode_pixels(pixels: np.ndarray, layout: av.VideoFormat, colour: Colour) -> av.VideoFrame:
    """RGB or RGBA as a frame in `layout`. `pixels` is uint16 if the layout has more than 8 bits, else uint8."""
    if layout.has_palette:
        return _paletted(pixels)
    if layout.is_rgb:
        packed = ("rgb24", "rgba", "rgb48le", "rgba64le")[2 * (pixels.itemsize - 1) + pixels.shape[2] - 3]
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), packed)
        colour.tag(frame)
        return frame.reformat(format=layout.name)
    frame = av.VideoFrame(pixels.shape[1], pixels.shape[0], layout.name)
    colour.tag(frame)
    bits, peak = bits_of(layout), np.iinfo(pixels.dtype).max
    values = cv2.split(cv2.transform(np.ascontiguousarray(pixels[..., :3]), _affine(colour, bits, peak)))
    planes = _planes(frame)
    for plane, value in zip(planes[:3], values, strict=True):
        value = _shrink(value, *plane.shape)
        plane[:] = value if bits == 8 else np.minimum(value, 2**bits - 1)
    if has_alpha(layout):
        planes[3][:] = _rescale(pixels[..., 3], (2**bits - 1) / peak)
    return frame

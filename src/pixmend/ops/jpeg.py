"""JPEG compression as an operation, for simulating what cameras do."""

import numpy as np


def jpeg(rgb: np.ndarray, quality: int, full_chroma: bool = False) -> np.ndarray:
    """(H, W, 3) uint8 after a round trip, with 4:2:0 chroma unless `full_chroma`."""
    import cv2

    chroma = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444 if full_chroma else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, chroma]
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), settings)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))

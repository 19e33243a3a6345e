from contract import Case
from support import photo, write_photos


def odd_input():
    return photo(13, 7), {}, (52, 28, 3)


SMALL_SRCONVNET = {"model": {"name": "srconvnet", "width": 16, "blocks": 1, "heads": 2, "kernels": 1}}

CASES = [
    Case("upscale", "upscale", "upscale/tiny", write_photos, odd_input, {"data.damage.share": 0.5}),
    Case("upscale-srconvnet", "upscale", "upscale/tiny", write_photos, odd_input, SMALL_SRCONVNET),
]

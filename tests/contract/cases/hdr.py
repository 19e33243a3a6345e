from contract import Case
from pixmend.tasks.hdr.scenes.procedural import write_panoramas
from support import photo


def write_data(folder):
    return write_panoramas(folder, range(3), height=32)


def odd_input():
    return photo(13, 7), {"scale": 2.3}, (30, 16, 3)


SMALL_SRITMO = {
    "model": {"name": "sritmo", "width": 8, "hidden": 16, "blocks": 1},
    "data": {"patch": 8},
    "losses": {"ldr": 1, "simse": 1, "anchor": 0.1},
}

CASES = [
    Case("hdr", "hdr", "hdr/tiny", write_data, odd_input, {"model.dropout": 0.1}),
    Case("hdr-sritmo", "hdr", "hdr/sritmo", write_data, odd_input, SMALL_SRITMO),
]

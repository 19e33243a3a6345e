import pixmend.api.rooms
from contract import Case
from support import photo


def write_rooms(folder):
    return pixmend.api.rooms.write_rooms(folder, 3, height=64)


def odd_input():
    return photo(75, 151), {}, (75, 151)


EVERY_AUGMENTATION = {"data.augment": {"camera": 1, "stretch": 1.2, "tilt": 2}, "data.ramp": [96, 64]}
SMALL_S2NET = {
    "model": {"name": "s2net", "encoder": "test_resnet", "height": 64, "width": 32, "nside": 8},
    "losses": {"berhu": 1, "slope": 0},
}

CASES = [
    Case("depth", "depth", "depth/tiny", write_rooms, odd_input, EVERY_AUGMENTATION),
    Case("depth-s2net", "depth", "depth/tiny", write_rooms, odd_input, SMALL_S2NET),
]

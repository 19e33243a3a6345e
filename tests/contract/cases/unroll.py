from contract import Case
from support import photo, write_photos


def write_stills(folder):
    return write_photos(folder, count=1)


def odd_input():
    return [photo(13, 7), photo(13, 7)], {"readout": 0.7, "scan": "left"}, (2, 13, 7, 3)


CASES = [Case("unroll", "unroll", "unroll/tiny", write_stills, odd_input, {"data.patch": 16})]

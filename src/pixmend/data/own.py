"""The user's own data set behind the `Dataset` contract."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pixmend.contracts import Dataset, Draw, Example, Sample
from pixmend.data.checks import hold_out
from pixmend.errors import PixmendError
from pixmend.media.clip import ArrayClip


class OwnDataset(Dataset):
    """Anything with `len` and indexing whose items are `(input, target)` or mappings with those keys.

    Pictures are (C, H, W) and clips (T, C, H, W), as arrays or tensors. Other keys of a mapping reach the batch,
    except `options`: the task's options for scoring that item, such as its mask.
    """

    def __init__(self, items: Any, indices: Sequence[int] | None = None) -> None:
        self.items = items
        self.indices = range(len(items)) if indices is None else indices
        if not self.indices:
            raise PixmendError("The data set is empty.")

    def _item(self, index: int, seed: int) -> Mapping[str, Any]:
        import torch

        # Such data sets augment from the global generators; seeding those keeps resuming exact.
        states = random.getstate(), np.random.get_state(), torch.get_rng_state()
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            item = self.items[index]
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            torch.set_rng_state(states[2])
        if not isinstance(item, Mapping):
            if not (isinstance(item, tuple | list) and len(item) == 2):
                raise PixmendError(f"Item {index} of the data set should be (input, target) or a mapping.")
            item = {"input": item[0], "target": item[1]}
        return item

    def sample(self, draw: Draw) -> Sample:
        item = self._item(self.indices[draw.pick(len(self.indices))], int(draw.rng.integers(2**32)))
        arrays = {key: np.asarray(value) for key, value in item.items() if key != "options"}
        return {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}

    def examples(self) -> list[Example]:
        def clip(index: int, key: str) -> ArrayClip:
            def frames() -> list[np.ndarray]:
                pictures = np.asarray(self._item(index, seed=index)[key])
                return list(np.moveaxis(pictures.reshape(-1, *pictures.shape[-3:]), 1, -1))

            return ArrayClip(frames, f"item {index}")

        def options(index: int) -> Mapping[str, Any]:
            return self._item(index, seed=index).get("options", {})

        has_options = bool(options(self.indices[0]))  # otherwise no item need be loaded yet
        return [
            Example(str(index), clip(index, "input"), clip(index, "target"), options(index) if has_options else {})
            for index in self.indices
        ]

    def split(self, share: float) -> tuple[OwnDataset, OwnDataset]:
        kept, held = hold_out(self.indices, share, str)
        return OwnDataset(self.items, kept), OwnDataset(self.items, held)

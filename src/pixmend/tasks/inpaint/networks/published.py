"""The checkpoints of FGT's authors, under our names."""

from pixmend.contracts import Architecture, Tensors
from pixmend.errors import PixmendError
from pixmend.modelfile.renaming import renamed
from pixmend.tasks.inpaint.networks.transformer import PATCH

_WRAPPERS = {r"^net\.": "", r"\.featureConv": ""}
_ENCODER = "stem.0", "stem.1", "stem.2", "stem.3", "widen", "fuse.0", "fuse.1", "fuse.2", "fuse.3"
_DECODER = "layer1.conv", "layer2", "layer3.conv", "final"
_GENERATOR = {
    **{rf"^frame_endoder\.layers\.{2 * i}\.": f"frame_encoder.{name}." for i, name in enumerate(_ENCODER)},
    **{rf"^flow_encoder\.{i + 1}": f"flow_encoder.{i}" for i in range(4)},
    "^patch2vec": "embed",
    "^f_patch2vec": "embed_flow",
    "^add_pos_emb.proj": "position",
    "^vec2patch.embedding": "unembed",
    **{rf"^decoder\.{name}": f"decoder.{i}" for i, name in enumerate(_DECODER)},
    "^first_t_transformer": "temporal.0",
    "^first_s_transformer": "spatial.0",
    r"\.norm2?\.": ".feed.norm.",
    r"\.norm1\.": ".norm.",
    "ffn.conv1": "feed.spread",
    "ffn.conv2.2": "feed.gather",
    "_embedding|_linear": "",
    "attention.reweightFlow.0": "gate",
    **{f"attention.global_extract_{role[0]}": f"{role}_pool" for role in ("key", "value")},
    **{f"attention.{role[0]}_norm": f"{role}_norm" for role in ("query", "key", "value")},
}
_COMPLETER = {
    **{rf"^encoder2\.{i + 1}": f"encode_half.{i}" for i in range(2)},
    "^encoder4": "encode_quarter",
    r"^(encode_\w+\.\d)\.(weight|bias)": r"\1.0.\2",
    "^res_blocks.0": "block",
    "conv1": "0",
    "conv2": "1",
    **{f"^condense{name}": f"condense.{i}" for i, name in enumerate(["2", "4_pre", "4_post"])},
    r"\.conv\.": ".",
    "^decoder2": "decode_half",
    "^decoder": "decode",
    "^edgeDetector.projection": "edges.project",
    **{f"^edgeDetector.mid_layer_{i + 1}": f"edges.refine.{i}" for i in range(2)},
    "^edgeDetector.out_layer": "edges.output",
}


def _generator(tensors: Tensors) -> tuple[Architecture, Tensors]:
    blocks = 1 + len({name.split(".")[2] for name in tensors if name.startswith("net.transformer.")})
    later = {
        rf"^transformer\.{i - 1}\.{kind[0]}_transformer": f"{kind}.{i}"
        for i in range(1, blocks)
        for kind in ("temporal", "spatial")
    }
    weights = renamed(tensors, _WRAPPERS | later | _GENERATOR)
    weights |= {name: t.unflatten(1, (-1, PATCH, PATCH)) for name, t in weights.items() if "gather.weight" in name}
    hidden, feed = weights["temporal.0.feed.gather.weight"].shape[:2]
    sizes = {"width": len(weights["frame_encoder.stem.0.weight"]), "hidden": hidden, "blocks": blocks, "feed": feed}
    return {"name": "fgt", **sizes, "size": [240, 432], "signed_flow": True, "completer": None}, weights


def _completer(tensors: Tensors) -> tuple[Architecture, Tensors]:
    weights = renamed(tensors, _WRAPPERS | _COMPLETER)
    # Spatial convolutions are stored with a time axis of length one.
    weights |= {name: tensor.squeeze(2) for name, tensor in weights.items() if tensor.ndim == 5}
    single = "condense.0.weight" not in weights
    sizes = {"width": len(weights["encode_half.0.0.weight"]), "flows": 1 if single else 3}
    return {"name": "lafc", **sizes, "residual": False, "leaky": single, "size": [256, 432]}, weights


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors] | None:
    """A generator, a flow network, or a folder with both. The three-flow network wins over the single-flow one."""
    files: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        file, _, name = key.rpartition(":")
        files.setdefault(file, {})[name] = tensor

    def only(marker: str) -> Tensors | None:
        found = [file for file, names in files.items() if marker in names]
        if len(found) > 1:
            raise PixmendError(f"{found[0]} and {found[1]} hold the same kind of network. Keep one in the folder.")
        return files[found[0]] if found else None

    flow = only("net.condense2.featureConv.weight") or only("net.encoder2.1.featureConv.weight")
    completer = _completer(flow) if flow else None
    if not (frames := only("net.frame_endoder.layers.0.weight")):
        return completer
    architecture, weights = _generator(frames)
    if completer:
        architecture["completer"] = completer[0]
        weights |= {f"completer.{name}": tensor for name, tensor in completer[1].items()}
    return architecture, weights

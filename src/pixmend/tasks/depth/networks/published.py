"""Checkpoints of S2Net's published trainer: their architecture, and their tensors under our names."""

from pixmend.contracts import Architecture, Tensors
from pixmend.modelfile.renaming import renamed
from pixmend.tasks.depth.networks.swin import SIZES, swin_names

_RESNETS = {(2, False): 18, (6, False): 34, (6, True): 50, (23, True): 101, (36, True): 152}
"""By the third stage's blocks, and whether they are bottlenecks."""
_DECODER_NAMES = {
    r"^skip_con(\d)\.1": lambda found: f"skips.{int(found[1]) - 1}.0",
    r"^ffBlock4\.resConfUnit": "top",
    r"^ffBlock(\d)": lambda found: f"levels.{int(found[1]) - 1}",
    r"resConfUnit1": "before",
    r"resConfUnit2": "after",
    r"^top\.0\.pos_emb": "top.position",
    r"^top\.1\.fn\.norm": "top.norm",
    r"^top\.1\.fn\.fn\.to_(q|kv|out)(\.0)?": r"top.attention.\1",
    r"^top\.2\.fn": "top.feed",
    r"fusionBlock\.process(\d)\.(\d)\.(pos_emb|norm)": r"fusion.prepare.\1.\2",
    r"fusionBlock\.fusion\.to_(q|out)(\d)(\.0)?": r"fusion.attend.\2.\1",
    r"fusionBlock\.fusion\.to_kv(\d)": lambda found: f"fusion.attend.{1 - int(found[1])}.kv",
    r"fusionBlock\.feedforward\.fn": "fusion.feed",
    r"fn\.net\.0": "mlp.fc1",
    r"fn\.net\.3": "mlp.fc2",
    r"^head\.(\d)": lambda found: f"head.{max(int(found[1]) - 1, 0)}",
    r"\.conv\.": ".",
    r"\.g$": ".weight",
    r"\.b$": ".bias",
}


def _under(tensors: Tensors, prefix: str) -> Tensors:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}


def _blocks(weights: Tensors, stage: str) -> int:
    return len({key.split(".")[0] for key in _under(weights, stage)})


def _encoder(tensors: Tensors) -> tuple[str, Tensors]:
    if weights := swin_names(_under(tensors, "vit_encoder.")):
        size = len(weights["embed.weight"]), (2, 2, _blocks(weights, "stages.2."), 2)
        return {known: name for name, known in SIZES.items()}[size], weights
    if weights := _under(tensors, "encoder.original_model."):
        name = "tf_efficientnet_b5"
    else:
        weights = _under(tensors, "encoder.")
        name = f"resnet{_RESNETS[_blocks(weights, 'layer3.'), 'layer1.0.conv3.weight' in weights]}"
    unused = ("fc.", "classifier.", "bn2.")
    return name, {f"trunk.{key}": tensor for key, tensor in weights.items() if not key.startswith(unused)}


def _decoder(tensors: Tensors) -> Tensors:
    weights = {}
    for key, tensor in _under(tensors, "decoder.").items():
        if tensor.ndim == 4:  # norms and linear layers are stored for (B, C, H, W) maps
            tensor = tensor.flatten() if key.endswith((".g", ".b")) else tensor.permute(0, 2, 3, 1).flatten(1)
        if "conv4" not in key:
            weights[key] = tensor
    return renamed(weights, _DECODER_NAMES)


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors]:
    encoder, weights = _encoder(tensors)
    weights = renamed(weights, {"^": "encoder."}) | renamed(_decoder(tensors), {"^": "decoder."})
    architecture = {
        "name": "s2net",
        "encoder": encoder,
        "height": 512,
        "resize": "cubic",
        "width": len(weights["decoder.skips.0.0.weight"]),
        "decoder": "fusion" if "decoder.top.norm.weight" in weights else "base",
        "nside": 32,
        "drop_path": 0.5 if encoder in SIZES else 0,
        "quirks": True,
        "published": True,
    }
    return architecture, weights

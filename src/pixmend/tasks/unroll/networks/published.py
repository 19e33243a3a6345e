"""The checkpoints of JCD's authors, under our names."""

from pixmend.contracts import Architecture, Tensors
from pixmend.modelfile.renaming import renamed

_RENAMES = {
    r"^model\.": "",
    r"(\.net\.0)+(?=\.(weight|bias)$)": "",
    r"\.net\.(\d+)\.conv_block": r".\1.convs",
    r"^encoder\.conv": "entries.",
    r"^encoder\.resblocks": "encoders.",
    r"^middle_net": "deblur",
    r"\.RDBs": ".blocks",
    r"dense_layers\.(\d)\.conv": r"layers.\1",
    r"conv1x1": "squeeze",
    r"conv3x3": "mix",
    r"^flow_decoder\.conv2_": "coarse.layers.",
    r"^flow_decoder\.conv1_": "fine.layers.",
    r"^flow_decoder\.predict_flow2": "coarse.head",
    r"^flow_decoder\.predict_flow1": "fine.head",
    r"^flow_decoder\.deconv2": "lift_velocity",
    r"^flow_decoder\.upfeat2": "lift_stack",
    r"^img_decoder\.fusion": "fusions.",
    r"attention\.F_f": "gate",
    r"attention\.condense": "condense",
    r"deform\.deform_offset": "control",
    r"deform\.deform": "align",
    r"^img_decoder\.resblocks": "decoders.",
    r"^img_decoder\.pred_img(\d)\.conv0": r"heads.\1",
    r"^img_decoder\.upconv1": "lifts.0",
    r"^img_decoder\.upconv2": "lifts.1",
}


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors] | None:
    if not any("img_decoder.fusion" in name for name in tensors):
        return None
    weights = renamed(tensors, _RENAMES)
    sizes = {
        "width": len(weights["entries.0.weight"]),
        "blocks": sum(name.startswith("encoders.0.") for name in weights) // 4,
        "dense_blocks": weights["deblur.squeeze.weight"].shape[1] // len(weights["deblur.squeeze.weight"]),
        "groups": len(weights["fusions.0.control.weight"]) // 27,
    }
    return {"name": "jcd", **sizes, "readout": False}, weights

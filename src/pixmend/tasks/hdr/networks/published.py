"""SR-iTMO's published checkpoint: its architecture, and the tensors that it uses."""

from pixmend.contracts import Architecture, Tensors


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors] | None:
    if "hdrmapper.layers.0.weight" not in tensors:
        return None
    architecture = {
        "name": "sritmo",
        "width": len(tensors["ldr_encoder.head.0.weight"]),
        "hidden": len(tensors["hdrmapper.layers.0.weight"]),
        "blocks": sum(name.endswith(".body.2.weight") and name.count("body") == 2 for name in tensors),
        "published": True,
    }
    unused = ("ldr_encoder.sub_mean.", "ldr_encoder.add_mean.")
    return architecture, {name: tensor for name, tensor in tensors.items() if not name.startswith(unused)}

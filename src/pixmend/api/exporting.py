"""`export`."""

from contextlib import ExitStack
from pathlib import Path

from pixmend.api.models import StrPath, model_network, open_model
from pixmend.contracts import Task
from pixmend.errors import PixmendError
from pixmend.files import atomic, refuse_existing
from pixmend.modelfile.native import write_model
from pixmend.tasks import get_task


def export(model: StrPath, output: StrPath, *, overwrite: bool = False, task: str | Task | None = None) -> list[Path]:
    """Write a model in our format (`.safetensors`) or as checked ONNX (`.onnx`), and return the files.

    A network that runs in stages gives one ONNX file for each; the later ones are named `STEM.STAGE.onnx`.
    """
    output = Path(output)
    if output.suffix.lower() not in (".safetensors", ".onnx"):
        raise PixmendError(f"Cannot write {output}: end its name in .safetensors or .onnx")
    refuse_existing(output, overwrite)
    opened = open_model(model, None if task is None else get_task(task))
    chosen = get_task(task or opened.task)
    if output.suffix.lower() == ".safetensors":
        weights = opened.instantiate(chosen).state_dict()
        write_model(output, opened.task, opened.architecture, weights, opened.card)
        return [output]

    from pixmend.inference.onnx import write_onnx

    signatures = chosen.signatures(opened.architecture)
    if not signatures:
        raise PixmendError(f"The networks of {chosen.name} have no ONNX form. Write a .safetensors file instead.")
    paths = [output, *(output.with_suffix(f".{signature.method}.onnx") for signature in signatures[1:])]
    network = model_network(opened, chosen, "cpu")
    with ExitStack() as stack:
        drafts = [stack.enter_context(atomic(path, overwrite)) for path in paths]
        for signature, draft in zip(signatures, drafts, strict=True):
            write_onnx(network, signature, draft, str(model))
    return paths

"""Make a trained model a built-in one: `python tools/publish_model.py RUN/best.safetensors upscale/x4`.

Its card comes from the YAML file of the same name in the task's `weights` folder.
"""

import argparse
from pathlib import Path

import pixmend.tasks
from pixmend.api.models import open_model
from pixmend.config.parsing import read_recipe
from pixmend.modelfile.native import write_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("name", help="TASK/NAME")
parser.add_argument("--half", action="store_true", help="store weight matrices, but no statistics, as float16")
arguments = parser.parse_args()

task, stem = arguments.name.split("/")
target = Path(pixmend.tasks.__file__).parent / task / "weights" / f"{stem}.safetensors"
model = open_model(arguments.model, pixmend.tasks.get_task(task))
weights = {
    name: tensor.half() if arguments.half and tensor.ndim > 1 and tensor.is_floating_point() else tensor
    for name, tensor in model.weights().items()
}
write_model(target, task, model.architecture, weights, model.card | read_recipe(target.with_suffix(".yaml")))
print(f"{target}: {target.stat().st_size:,} bytes")

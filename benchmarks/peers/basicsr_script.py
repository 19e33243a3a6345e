"""BasicSR's own training loop for a given time: `basicsr_script.py DATA OUT SECONDS SEED RATE`.

The settings are those of its plain super-resolution recipes, on its network that has the layers of `upscale/quick`.
It leaves the weights as `OUT/raw.pth`, and their average as `OUT/average.pth`.
"""

import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

started = time.perf_counter()

import torch  # noqa: E402
import torchvision.transforms.functional  # noqa: E402
import yaml  # noqa: E402

sys.modules["torchvision.transforms.functional_tensor"] = torchvision.transforms.functional

from basicsr.models.sr_model import SRModel  # noqa: E402
from basicsr.train import train_pipeline  # noqa: E402

data, out = map(Path, sys.argv[1:3])
seconds, seed, rate = float(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5])
options = {
    "name": "peer",
    "model_type": "SRModel",
    "scale": 4,
    "num_gpu": 0,
    "manual_seed": seed,
    "datasets": {
        "train": {
            "name": "train",
            "type": "PairedImageDataset",
            "dataroot_gt": str(data / "HR"),
            "dataroot_lq": str(data / "LR"),
            "io_backend": {"type": "disk"},
            "gt_size": 128,
            "use_hflip": True,
            "use_rot": True,
            "num_worker_per_gpu": 6,
            "batch_size_per_gpu": 16,
            "dataset_enlarge_ratio": 100,
        }
    },
    "network_g": {"type": "SRVGGNetCompact", "num_feat": 32, "num_conv": 9, "upscale": 4},
    "path": {},
    "train": {
        "ema_decay": 0.999,
        "optim_g": {"type": "Adam", "lr": rate, "betas": [0.9, 0.99]},
        "scheduler": {"type": "CosineAnnealingRestartLR", "periods": [250_000], "eta_min": 1e-7},
        "total_iter": 250_000,
        "pixel_opt": {"type": "L1Loss"},
    },
    "logger": {"print_freq": 100, "save_checkpoint_freq": 250_000, "use_tb_logger": True},
}
step = SRModel.optimize_parameters


def step_until_time_is_up(model: Any, number: int) -> None:
    step(model, number)
    if time.perf_counter() - started >= seconds:
        torch.save(model.net_g.state_dict(), out / "raw.pth")
        torch.save(model.net_g_ema.state_dict(), out / "average.pth")
        sys.exit()


multiprocessing.set_start_method("fork")  # the default when BasicSR was written, and the quickest
SRModel.optimize_parameters = step_until_time_is_up
out.mkdir(parents=True)
(out / "options.yml").write_text(yaml.safe_dump(options))
sys.argv[1:] = "-opt", str(out / "options.yml")
train_pipeline(str(out))

"""Super-resolution."""

from pixmend.tasks.upscale.task import Upscale

TASK = Upscale()

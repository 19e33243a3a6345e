"""Depth from one 360° photo."""

from pixmend.tasks.depth.task import Depth

TASK = Depth()

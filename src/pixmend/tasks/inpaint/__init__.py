"""Removing objects and logos from video."""

from pixmend.tasks.inpaint.task import Inpaint

TASK = Inpaint()

"""Rolling-shutter correction and deblurring."""

from pixmend.tasks.unroll.task import Unroll

TASK = Unroll()

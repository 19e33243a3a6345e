"""Photos to high-dynamic-range lighting maps."""

from pixmend.tasks.hdr.task import Hdr

TASK = Hdr()

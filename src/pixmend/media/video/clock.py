"""Mending the timestamps of a track."""

from fractions import Fraction

_RESTART = Fraction(1, 4)
"""Seconds. A clock that falls back further has restarted, as where two recordings were joined."""


class Clock:
    """Turns a track's stamps into strictly rising seconds from `origin`. Sound stamps are left as they are."""

    def __init__(self, origin: Fraction) -> None:
        self._shift = -origin
        self._last: Fraction | None = None
        self._step = Fraction(0)
        self.mended = False

    @property
    def end(self) -> Fraction | None:
        """When the latest frame or packet ends."""
        return None if self._last is None else self._last + self._step

    def time(self, stamp: Fraction | None, duration: Fraction) -> Fraction:
        """The time of the next frame or packet, which should last for a positive `duration`."""
        time = None if stamp is None else stamp + self._shift
        if self._last is None:
            time = time or Fraction(0)
        elif time is None:
            time = self._last + self._step
        elif time <= self._last:
            self.mended = True
            if time < self._last - _RESTART:
                self._shift += self._last + self._step - time
                time = self._last + self._step
            else:  # half a step leaves room for the next one to be on time
                time = self._last + self._step / 2
        self._last, self._step = time, duration
        return time

"""How much time has surely passed. Whatever deletes by age asks this, and not the clock.

A clock that has leapt looks the same as a machine that was switched off. So a long step between
two readings is doubted, until a whole window has gone by in short steps. By then, all that was
stored before the leap is old on either account. Doubt only ever keeps things for longer.
"""

import math
from typing import NamedTuple

from attrs import frozen

_STEPS = 7  # a seventh of the window is believed at once: by default a day, which covers a night
_LEAST_STRIDE = 15.0  # seconds; or a tiny window would doubt each step between two rounds


class Doubt(NamedTuple):
    lead: float  # how far the clock may be ahead of what it was before some leap
    left: float  # until that no longer matters


@frozen
class ElapsedTime:
    window: float
    reading: float
    doubts: tuple[Doubt, ...] = ()

    @property
    def sure(self) -> float:
        """The earliest that it may be, by any setting that the clock has had within the window."""
        return self.reading - max((doubt.lead for doubt in self.doubts), default=0)

    @property
    def stride(self) -> float:
        """The longest step that is believed whole."""
        return max(self.window / _STEPS, _LEAST_STRIDE)

    def after(self, reading: float) -> ElapsedTime:
        step = reading - self.reading
        passed = step
        if abs(step) > self.stride:  # signed, so that a clock which swings to and fro gains nothing
            passed = math.copysign(self.stride, step) if abs(step) < self.window else 0
        doubts = [
            Doubt(lead + (step - passed), left - passed)
            for lead, left in (*self.doubts, Doubt(0, self.window))
        ]
        return ElapsedTime(self.window, reading, tuple(d for d in doubts if min(d) > 0))

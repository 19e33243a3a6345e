"""The learning rate as a pure function of the step."""

import math

from pixmend.config.recipe import Schedule


def _cosine(done: float) -> float:
    return (1 + math.cos(math.pi * done)) / 2


def rate_share(schedule: Schedule, step: int, steps: int) -> float:
    """The share of the peak rate for the update that follows `step` finished ones, of `steps` in all."""
    if step < schedule.warmup:
        return schedule.warmup_from + (1 - schedule.warmup_from) * (step + 1) / schedule.warmup
    since = step - schedule.warmup
    done = since / max(steps - schedule.warmup, 1)
    match schedule.kind:
        case "constant":
            return 1.0
        case "multi_step":
            return schedule.gamma ** sum(step >= milestone for milestone in schedule.milestones)
        case "step":
            return schedule.gamma ** (since // schedule.every)
        case "exponential":
            return schedule.gamma ** (since / schedule.every)
        case "linear":
            height = 1 - done
        case "cosine":
            height = _cosine(done)
        case "restarts":
            period = schedule.every
            while since >= period and schedule.growth > 1:
                since, period = since - period, period * schedule.growth
            height = _cosine(since % period / period)
    return schedule.floor + (1 - schedule.floor) * height

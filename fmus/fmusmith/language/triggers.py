"""Decorators that say when a method runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from fmusmith.language.declarations import Option, Parameter
from fmusmith.support.errors import InputError, caller

Method = TypeVar("Method", bound=Callable[..., Any])
Duration = float | Parameter | Option


@dataclass(frozen=True)
class Every:
    period: Duration
    offset: Duration


@dataclass(frozen=True)
class When:
    condition: Callable[[Any], Any]
    at_start: bool


@dataclass(frozen=True)
class EachStep:
    pass


Trigger = Every | When | EachStep


def triggers_of(member: object) -> tuple[Trigger, ...]:
    return getattr(member, "fmusmith_triggers", ())


def _marker(trigger: Trigger) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        vars(method)["fmusmith_triggers"] = (trigger, *triggers_of(method))
        return method

    return mark


def every(period: Duration, offset: Duration = 0.0) -> Callable[[Method], Method]:
    """Runs the method at the start time plus `offset`, and each `period` after that."""
    if not all(isinstance(duration, int | float | Parameter | Option) for duration in (period, offset)):
        raise InputError(f"{caller()}: @every takes a number of seconds or a Parameter, as in @every(0.01)")
    return _marker(Every(period, offset))


def when(condition: Callable[[Any], Any], *, at_start: bool = True) -> Callable[[Method], Method]:
    """Runs the method each time `condition(self)` turns true, and at the start if it is true by then."""
    if not callable(condition) or getattr(condition, "__name__", "") in ("", "equations"):
        raise InputError(f"{caller()}: @when takes a function of the model, as in @when(lambda self: self.x < 0)")
    return _marker(When(condition, at_start))


def each_step(method: Method) -> Method:
    """Runs `method(self, step)` once per communication step; what it assigns belongs to the end of the step."""
    return _marker(EachStep())(method)

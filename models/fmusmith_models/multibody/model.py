"""The base class of models that are mechanisms."""

from collections.abc import Iterator
from numbers import Real

import numpy as np

from fmusmith import Input, InputError, Model, Output, State
from fmusmith.math import Scalar, array, substitute
from fmusmith.support.errors import MisuseError
from fmusmith_models.multibody.assembly import assembled
from fmusmith_models.multibody.mechanism import Mechanism
from fmusmith_models.multibody.motion import Motion
from fmusmith_models.multibody.soundness import demands, refuse_hidden_motion


class Multibody(Model):
    """Describe the mechanism in `mechanism`. To have outputs, override `equations` and read them from `self.move()`."""

    def mechanism(self) -> Mechanism:
        raise InputError(f"{type(self).__name__} describes nothing; give it a method mechanism() that returns one")

    def equations(self) -> None:
        self.move()

    def move(self) -> Motion:
        """States the derivatives of the joints' states and what the mechanism requires."""
        motion = Motion(described(self))
        for joint, state, rate in motion.derivatives():
            try:
                self.der(state, rate)
            except MisuseError:
                raise InputError(
                    f'joint "{joint}": position= and rate= take States that nothing else drives; '
                    "to prescribe its motion, give acceleration= too"
                ) from None
        refuse_hidden_motion(motion.mechanism, array([self.time, *_varying(self)]))
        for holds, message in motion.requirements():
            self.require(holds, message)
        return motion

    def initialize(self) -> None:
        """Assembles the mechanism from the states' rough values."""
        states = [name for name in dir(type(self)) if isinstance(getattr(type(self), name), State)]
        # The joints know their states only as objects, so those that an override has assigned must be told apart.
        seen: set[int] = set()
        for name in states:
            elements = list(np.asarray(getattr(self, name), dtype=object).flat)
            is_mixed_up = len({id(element) for element in elements} - seen) < len(elements)
            if getattr(type(self), name).type in (None, float) and (
                is_mixed_up or any(isinstance(element, Real) and not isinstance(element, bool) for element in elements)
            ):
                setattr(self, name, substitute(getattr(self, name), array([]), array([])))
            seen |= {id(element) for element in np.asarray(getattr(self, name), dtype=object).flat}
        mechanism = described(self)
        for holds, message in demands(mechanism):
            self.require(holds, message)
        if not mechanism.constraints:
            return
        assembly = assembled(mechanism)
        better = {id(old): new for old, new in assembly.changes}
        for name in states:
            old = np.asarray(getattr(self, name), dtype=object)
            if any(id(element) in better for element in old.flat):
                setattr(self, name, np.reshape(array([better.get(id(x), x) for x in old.flat]), old.shape))
        for holds, message in assembly.requirements:
            self.require(holds, message)


def _varying(model: Model, *, is_part: bool = False) -> Iterator[Scalar]:
    """The elements of its states and inputs, and of its parts' outputs."""
    for name in dir(type(model)):
        declared = getattr(type(model), name)
        is_output = isinstance(declared, Output) or (isinstance(declared, State) and declared.output)
        if is_output if is_part else isinstance(declared, State | Input):
            yield from np.asarray(getattr(model, name), dtype=object).flat
        elif isinstance(declared, Model):
            yield from _varying(getattr(model, name), is_part=True)


def described(model: Multibody) -> Mechanism:
    mechanism = model.mechanism()
    if not isinstance(mechanism, Mechanism):
        raise InputError(f"{type(model).__name__}.mechanism() must end by returning its Mechanism")
    return mechanism

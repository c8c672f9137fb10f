"""The rules of the FMI calls, for every version and both back ends: what may be called and set, when, and to what."""

import math
import sys

from fmusmith.stepping.constants import (
    BEFORE_START,
    FAILED,
    INITIALIZING,
    INSTANTIATED,
    INTEGER,
    PARAMETER,
    REAL,
    RESULT,
    RUNNING,
    STEPPING,
    STRING,
    TERMINATED,
    Access,
)
from fmusmith.stepping.core.clocks import Clocks
from fmusmith.stepping.refusals import (
    BAD_START_TIME,
    BAD_STEP,
    FOREIGN_STATE,
    JUMP_IN_TIME,
    MODEL_FAILED,
    NO_INTEGER,
    NO_LONGER_SETTABLE,
    NO_MEMBER,
    NOT_AFTER_END,
    NOT_AFTER_ERROR,
    NOT_AFTER_START,
    NOT_BEFORE_START,
    NOT_FINITE,
    NOT_INDEPENDENT,
    NOT_SETTABLE,
    NOT_WHILE_STARTING,
    PAST_STOP_TIME,
    TEXT_TOO_LONG,
    TOO_LARGE,
    TOO_SMALL,
    UNKNOWN_REFERENCE,
)
from fmusmith.stepping.subset import inlined, same_bits, seldom

INFINITY = math.inf
# Compilers turn a comparison with infinity into a slower test of the bits.
LARGEST_NUMBER = sys.float_info.max
INTEGER_RANGE = 2.0**31


class Calls(Clocks, Access):
    """A method that gives False has ended the run, and left the reason in `refusal` for the adapter to report.

    A value reference is the index of a slot. The adapter reads the slot itself, once `make_readable` has passed.
    """

    phase: int
    # Whether the latest initialisation has seen all that the importer has set.
    initialized: bool
    next_time: float
    stop_time: float
    refusal: int
    refused_slot: int
    refused_type: int
    refused_value: float
    refused_limit: float

    def instantiate(self) -> None:
        """The memory must hold zeros, and the slots their defaults."""
        self.phase = INSTANTIATED
        self.stop_time = INFINITY
        self.set_up(0.0, 0.0)

    def set_up_experiment(self, start: float, stop: float, tolerance: float) -> bool:
        """Without a stop time or a tolerance, they are infinity and 0."""
        if not self.allows(BEFORE_START):
            return False
        if not abs(start) < INFINITY:
            return self.refuse(BAD_START_TIME, start, 0.0)
        self.set_up(start, tolerance)
        self.next_time = start
        self.stop_time = stop
        self.initialized = False
        return True

    def enter_initialization(self) -> bool:
        if not self.allows(INSTANTIATED):
            return False
        self.phase = INITIALIZING
        return True

    def exit_initialization(self) -> bool:
        if not self.allows(INITIALIZING):
            return False
        self.try_initializing()
        self.phase = STEPPING
        return self.initialized or self.refuse(MODEL_FAILED, 0.0, 0.0)

    def accept_step(self, time: float, step: float) -> bool:
        if not self.allows(STEPPING):
            return False
        if not 0.0 < step <= LARGEST_NUMBER:
            return self.refuse(BAD_STEP, step, 0.0)
        rounding = 0.01 * step + 1e-7 * abs(self.next_time)
        if not abs(time - self.next_time) <= rounding:
            return self.refuse(JUMP_IN_TIME, time, self.next_time)
        if time + step > self.stop_time + rounding:
            return self.refuse(PAST_STOP_TIME, time + step, self.stop_time)
        self.next_time = time + step
        return True

    def end_run(self) -> bool:
        if not self.allows(STEPPING):
            return False
        self.phase = TERMINATED
        return self.terminate() or self.refuse(MODEL_FAILED, 0.0, 0.0)

    def may_set(self) -> bool:
        """To be asked once in a call, before `set_number` or `may_set_text`."""
        return self.allows(RUNNING)

    def may_ask_status(self) -> bool:
        return self.allows(STEPPING | TERMINATED | FAILED)

    def may_differentiate(self) -> bool:
        return self.allows(INITIALIZING | STEPPING | TERMINATED)

    def may_differentiate_by(self, slot: int) -> bool:
        if not self.exists(slot, REAL):
            return False
        self.refused_slot = slot
        return self.GROUP[self.VARIABLE_OF_SLOT[slot]] == 0 or self.refuse(NOT_INDEPENDENT, 0.0, 0.0)

    def exists(self, slot: int, kind: int) -> bool:
        is_known = 0 <= slot < self.REFERENCES and self.TYPE[self.VARIABLE_OF_SLOT[slot]] == kind
        return is_known or self.refuse_reference(slot, kind)

    @inlined
    def make_readable(self, slot: int, kind: int) -> bool:
        if not self.exists(slot, kind):
            return False
        variable = self.VARIABLE_OF_SLOT[slot]
        if self.phase & BEFORE_START and self.ROLE[variable] == RESULT:
            # A failure may only mean that the importer has not set everything yet, so it waits for the end of that.
            self.try_initializing()
        group = self.GROUP[variable]
        if group & self.fresh != group:
            self.refresh(group)
        if kind == INTEGER and not -INTEGER_RANGE <= self.values[slot] < INTEGER_RANGE:
            self.refused_slot = slot
            return self.refuse(NO_INTEGER, self.values[slot], 0.0)
        return True

    @inlined
    def set_number(self, slot: int, kind: int, value: float) -> bool:
        if not self.exists(slot, kind):
            return False
        variable = self.VARIABLE_OF_SLOT[slot]
        is_valid = self.SETTABLE_IN[variable] & self.phase and self.LEAST[variable] <= value <= self.GREATEST[variable]
        if not is_valid or (kind == INTEGER and not self.is_member(variable, value)):
            return self.refuse_value(slot, value)
        self.store(slot, self.ROLE[variable], value)
        return True

    def may_set_text(self, slot: int, length: int) -> bool:
        """A text has a slot for each byte, so that traced equations can compare it. `set_byte` then fills them all."""
        if not self.exists(slot, STRING):
            return False
        if not self.SETTABLE_IN[self.VARIABLE_OF_SLOT[slot]] & self.phase:
            return self.refuse_value(slot, 0.0)
        self.refused_slot = slot
        return length < self.TEXT_BYTES or self.refuse(TEXT_TOO_LONG, 0.0, float(self.TEXT_BYTES))

    def set_byte(self, slot: int, byte: int) -> None:
        self.store(slot, PARAMETER, float(byte))

    def is_member(self, variable: int, value: float) -> bool:
        """Whether the value is in the variable's enumeration; true if it has none."""
        for member in range(self.FIRST_MEMBER[variable], self.FIRST_MEMBER[variable + 1]):
            if self.MEMBERS[member] == value:
                return True
        return self.FIRST_MEMBER[variable] == self.FIRST_MEMBER[variable + 1]

    def store(self, slot: int, role: int, value: float) -> None:
        # A state's start value has a slot of its own, from which every initialisation begins.
        place = slot + self.TO_START if role == RESULT else slot
        if same_bits(self.values[place], value):
            return
        self.values[place] = value
        self.touch()
        self.initialized = False
        if role == PARAMETER:
            self.prepared = False

    @seldom
    def try_initializing(self) -> None:
        if not self.initialized:
            self.initialized = self.initialize()

    def allows(self, phases: int) -> bool:
        return self.phase & phases != 0 or self.refuse_phase()

    def stop(self) -> None:
        """After any error, also one that only the adapter can see, just a reset or a saved state goes on."""
        self.phase = FAILED

    @inlined
    def refuse(self, refusal: int, value: float, limit: float) -> bool:
        self.refusal = refusal
        self.refused_value = value
        self.refused_limit = limit
        self.stop()
        return False

    @inlined
    def refuse_phase(self) -> bool:
        if self.phase == INSTANTIATED:
            return self.refuse(NOT_BEFORE_START, 0.0, 0.0)
        if self.phase == INITIALIZING:
            return self.refuse(NOT_WHILE_STARTING, 0.0, 0.0)
        if self.phase == STEPPING:
            return self.refuse(NOT_AFTER_START, 0.0, 0.0)
        return self.refuse(NOT_AFTER_END if self.phase == TERMINATED else NOT_AFTER_ERROR, 0.0, 0.0)

    @inlined
    def refuse_reference(self, slot: int, kind: int) -> bool:
        self.refused_slot = slot
        self.refused_type = kind
        return self.refuse(UNKNOWN_REFERENCE, 0.0, 0.0)

    @inlined
    def refuse_value(self, slot: int, value: float) -> bool:
        variable = self.VARIABLE_OF_SLOT[slot]
        self.refused_slot = slot
        if not self.SETTABLE_IN[variable] & self.phase:
            return self.refuse(NO_LONGER_SETTABLE if self.SETTABLE_IN[variable] else NOT_SETTABLE, value, 0.0)
        if not abs(value) < INFINITY:
            return self.refuse(NOT_FINITE, value, 0.0)
        if value < self.LEAST[variable]:
            return self.refuse(TOO_SMALL, value, self.LEAST[variable])
        if value > self.GREATEST[variable]:
            return self.refuse(TOO_LARGE, value, self.GREATEST[variable])
        return self.refuse(NO_MEMBER, value, 0.0)

    def refuse_state(self) -> bool:
        return self.refuse(FOREIGN_STATE, 0.0, 0.0)

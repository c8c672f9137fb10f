"""Events and modes: a supervisor that switches a heater, and trips when a fault lasts."""

import enum

from fmusmith import Input, Model, Parameter, State, simulate, when
from fmusmith.math import where


class Mode(enum.Enum):
    HEATING = 1
    COASTING = 2
    TRIPPED = 3


class Oven(Model):
    """Holds its temperature within a band; an open door trips it after five seconds."""

    target = Parameter(180.0, "degC", tunable=True)
    door_open = Input(False)
    temperature = State(20.0, "degC", output=True)
    mode = State(Mode.HEATING, output=True)
    opened_at = State(0.0, "s")

    def equations(self) -> None:
        self.der(self.temperature, where(self.mode == Mode.HEATING, 10.0, 0.0) - 0.03 * (self.temperature - 20))

    @when(lambda self: (self.mode == Mode.HEATING) & (self.temperature > self.target + 2))
    def coast(self) -> None:
        self.mode = Mode.COASTING

    @when(lambda self: (self.mode == Mode.COASTING) & (self.temperature < self.target - 2))
    def heat(self) -> None:
        self.mode = Mode.HEATING

    @when(lambda self: self.door_open)
    def note_door(self) -> None:
        self.opened_at = self.time

    @when(lambda self: self.door_open & (self.time > self.opened_at + 5))
    def trip(self) -> None:
        self.mode = Mode.TRIPPED
        self.log("tripped at", self.temperature)


if __name__ == "__main__":
    run = simulate(Oven, 60, 1, inputs={"door_open": lambda time: 30 <= time < 32 or time >= 50})
    print(f"{run['temperature'][45]:.1f} degC at 45 s, and {Mode(run['mode'][-1]).name} at the end")
    assert abs(run["temperature"][45] - 180) <= 2 and run["mode"][-1] == Mode.TRIPPED.value

"""A controller at 1 kHz in real time, which talks UDP to a rig. Here the rig is a mock, in a thread on this machine."""

import math
import socket
import struct
import threading

from fmusmith import Input, Model, Output, Parameter, State, every
from fmusmith_harness import Scenario, Simulation

PERIOD = 0.001
# Both ways: the number of the cycle, and a voltage or a speed.
PACKET = struct.Struct("<Id")
MOTOR_GAIN, MOTOR_LAG = 10.0, 0.05
LONGEST_SILENCE = 60.0


class SpeedControl(Model):
    """A PI controller whose zero cancels the motor's lag."""

    target = Parameter(100.0, "rad/s", tunable=True)
    speed = Input(0.0, "rad/s")
    integral = State(0.0, "rad")
    voltage = Output("V")

    @every(PERIOD)
    def sample(self) -> None:
        error = self.target - self.speed
        self.integral += PERIOD * error
        self.voltage = 0.2 * (error + self.integral / MOTOR_LAG)


def mock_rig(port: socket.socket) -> None:
    """A motor. It moves by one period for each command, so the result does not depend on this machine's speed."""
    speed = 0.0
    while True:
        command, sender = port.recvfrom(PACKET.size)
        if not command:
            return
        cycle, voltage = PACKET.unpack(command)
        speed += (MOTOR_GAIN * voltage - speed) * (1 - math.exp(-PERIOD / MOTOR_LAG))
        port.sendto(PACKET.pack(cycle, speed), sender)


def control(simulation: Simulation, link: socket.socket) -> None:
    cycle = 0
    while not simulation.is_over:
        link.send(PACKET.pack(cycle, simulation["controller.voltage"]))
        answered, speed = PACKET.unpack(link.recv(PACKET.size))
        if answered != cycle:
            raise ConnectionError(f"the rig answered cycle {answered} in cycle {cycle}")
        simulation.set({"controller.speed": speed})
        simulation.step()
        cycle += 1


if __name__ == "__main__":
    scenario = Scenario(
        stop=0.4,
        step=PERIOD,
        components={"controller": SpeedControl},
        checks=[{"name": "holds the speed", "expression": "controller.speed", "after": 0.3, "min": 99, "max": 101}],
    )
    with (
        Simulation(scenario, realtime=True) as simulation,
        socket.socket(type=socket.SOCK_DGRAM) as port,
        socket.socket(type=socket.SOCK_DGRAM) as link,
    ):
        port.bind(("127.0.0.1", 0))
        link.connect(port.getsockname())
        link.settimeout(LONGEST_SILENCE)
        (rig := threading.Thread(target=mock_rig, args=(port,), daemon=True)).start()
        try:
            control(simulation, link)
        finally:
            link.send(b"")
            rig.join(LONGEST_SILENCE)
        result = simulation.result()
    print(f"{result.verdicts[0].detail}\n{simulation.timing}")
    assert result.passed and simulation.timing.steps == 400

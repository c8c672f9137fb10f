from fmusmith import Parameter, State
from fmusmith_models.multibody import Mechanism, Multibody, Y, sphere


class Arm(Multibody):
    """A bob on a rod, which turns at a set rate. Its angle is no output."""

    length = Parameter(1.0, "m", min=0.1, max=5.0)
    rate = Parameter(1.0, "rad/s", tunable=True)
    angle = State(0.0, "rad")
    turned = State(0.0, "rad", output=True)

    def mechanism(self):
        mechanism, tip = Mechanism(), [0.0, 0.0, -self.length]
        bob = mechanism.body("bob", 1.0, tip, shapes=[sphere(0.1, at=tip)])
        mechanism.revolute("hinge", mechanism.world, bob, Y, position=self.angle, rate=self.rate, acceleration=0.0)
        return mechanism

    def equations(self):
        self.der(self.angle, self.rate)
        self.der(self.turned, self.rate)
        self.require(self.turned < 500, "the <b>cable</b> is wound up")

"""Kane's equations: Newton's and Euler's, projected on the motions that the constraints leave.

With coordinates q and speeds u, the tree of joints needs the efforts r(q, u, du/dt) = M du/dt - f, and the
constraints say A(q) u = 0. Their forces supply the efforts: r = A' force, but for prescribed joints.
"""

from typing import Any

import numpy as np

from fmusmith.math import Matrix, Vector, array, concatenate, directional, eye, jacobian, substitute, zeros
from fmusmith.support.errors import InputError
from fmusmith_models.multibody.articulated import Articulated
from fmusmith_models.multibody.bodies import Body
from fmusmith_models.multibody.coordinates import Speed, Unknowns, vanishes
from fmusmith_models.multibody.elements import Constraint
from fmusmith_models.multibody.frames import Load, gathered
from fmusmith_models.multibody.joints import TreeJoint
from fmusmith_models.multibody.linear import Blocks, Symmetric, matching, mirrored, pattern
from fmusmith_models.multibody.mechanism import Mechanism
from fmusmith_models.multibody.struts import Strut

# Whatever error the integrator leaves in a constraint decays at this rate, in 1/s.
CORRECTION_RATE = 20.0
# A mechanism is singular where one speed is this many times another, or a pivot this share of its row.
SINGULAR_RATIO = 1e6
SINGULAR_PIVOT = 1e-14
# Near a dead centre, dependent speeds grow and cancel in the constraints; this is the most by which they may.
DEAD_CENTRE = 300.0
# In m or rad, and in those per second.
BROKEN = 1e-3
# The augmented Lagrangian gains about this factor with each pass.
PENALTY = 1e6
PASSES = 4
# Where a pass leaves this share of some motion's error, the constraints are about to lose their hold on it.
SLACK = 0.01
CHANGE_POINT = (
    "is at a singular position, from which the mechanism could go on in two ways; "
    "change the sizes, or keep the motion away from it"
)


class Equations:
    """A mechanism's equations in its own symbols. A solver fills in the last four attributes."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism, self.unknowns = mechanism, mechanism.unknowns
        self.speeds, self.u = self.unknowns.speeds, self.unknowns.u
        if not self.speeds:
            raise InputError("nothing in the mechanism can move; join a body to mechanism.world")
        masses: list[Body | Strut] = [*mechanism.bodies.values(), *mechanism.struts.values()]
        self.inertias = [mass.inertia(self.unknowns) for mass in masses]
        self.velocities = concatenate([inertia.velocities for inertia in self.inertias])
        self.momenta = concatenate([inertia.momenta for inertia in self.inertias])
        applied = [*mechanism.loads, *(load for joint in mechanism.loops for load in joint.actuation())]
        self.needs: list[Load] = [load for i in self.inertias for load in i.needs] + [x.times(-1) for x in applied]
        totals = gathered(self.needs)
        tree = [joint for joint in mechanism.joints.values() if isinstance(joint, TreeJoint) and joint.speeds]
        self.r = concatenate([joint.shortfall(totals[joint.frame]) for joint in tree])

        self.constraints, self.rates, self.A = binding(mechanism.constraints, self.unknowns)
        q = self.unknowns.q
        self.errors = array([0.0 if vanishes(jacobian([c.error], q)) else c.error for c in self.constraints])
        self.gamma = self.unknowns.drift_of(array([constraint.rate for constraint in self.constraints]))
        self.free = [i for i, s in enumerate(self.speeds) if s.rate is not None and s.acceleration is None]
        self.dependent = [i for i, s in enumerate(self.speeds) if s.rate is None]
        self.prescribed = array([0.0 if s.acceleration is None else s.acceleration for s in self.speeds])
        self.requirements: list[tuple[Any, str]] = []

        self.solved_u: Vector = self.u
        self.solved_u_dot: Vector = self.prescribed
        # Speeds to add to u in dq/dt, which lead back to the constraints.
        self.correction: Vector = zeros(len(self.u))
        self.forces: Vector = zeros(0)

    def mass_matrix(self, basis: Matrix) -> Matrix:
        """For the motions in the columns of `basis`; only its lower triangle is filled."""
        velocities = [directional(self.velocities, self.u, column) for column in basis.T]
        momenta = [directional(self.momenta, self.u, column) for column in basis.T]
        size = len(momenta)
        entries = [velocities[i] @ momenta[j] if j <= i else 0.0 for i in range(size) for j in range(size)]
        return array(entries).reshape(size, size)

    def require_mass(self, factors: Symmetric | Articulated) -> None:
        for i, pivot, scale in zip(self.free, factors.pivots, factors.scales):
            message = (
                f'joint "{self.speeds[i].joint}" is singular: it can move without moving any mass; '
                "give its bodies mass and inertia, or take the freedom away"
            )
            if vanishes(pivot):
                raise InputError(message)
            self.requirements.append((pivot > SINGULAR_PIVOT * scale, message))

    def require_consistent(self, remedy: str) -> None:
        slips = substitute(self.rates, self.u, self.solved_u)
        for constraint, slip in zip(self.constraints, slips):
            self.requirements.append((abs(slip) < BROKEN, f"{constraint.owner} cannot follow the motion; {remedy}"))


def binding(constraints: list[Constraint], unknowns: Unknowns) -> tuple[list[Constraint], Vector, Matrix]:
    """Those that the tree of joints does not satisfy by its very layout, with their rates and their matrix."""
    rates = unknowns.rooted(array([constraint.rate for constraint in constraints]))
    matrix = jacobian(rates, unknowns.u)
    rows = [i for i, row in enumerate(matrix) if not vanishes(row)]
    return [constraints[i] for i in rows], rates[rows], matrix[rows]


def solved(mechanism: Mechanism) -> Equations:
    equations = Equations(mechanism)
    if equations.dependent or not equations.constraints:
        _solve_reduced(equations)
    else:
        _solve_augmented(equations)
    return equations


class _Dependent:
    """The constraints, solved for the speeds that are no states; by least squares where some are redundant."""

    def __init__(self, matrix: Matrix, speeds: list[Speed]) -> None:
        if -1 in (rows := matching(pattern(matrix))):
            joint = speeds[rows.index(-1)].joint
            raise InputError(f'joint "{joint}": no loop or contact decides its rate; give it a state with rate=')
        self.matrix, self.is_redundant = matrix, len(matrix) > len(speeds)
        self.blocks = Blocks(matrix.T @ matrix if self.is_redundant else matrix)

    def speeds(self, rates: Vector) -> Vector:
        return self.blocks.solve(self.matrix.T @ rates if self.is_redundant else rates)

    def forces(self, efforts: Vector) -> Vector:
        return self.matrix @ self.blocks.solve(efforts) if self.is_redundant else self.blocks.solve_transposed(efforts)


def _solve_reduced(e: Equations) -> None:
    """Only the independent speeds are states, and u = basis @ those."""
    basis, u_dot = eye(len(e.u)), array(e.prescribed)
    given = [i for i in range(len(e.u)) if i not in e.dependent]
    if e.dependent:
        dependent = _Dependent(e.A[:, e.dependent], [e.speeds[i] for i in e.dependent])
        for i in given:
            basis[e.dependent, i] = dependent.speeds(-e.A[:, i])
        e.solved_u = basis[:, given] @ e.u[given] if given else zeros(len(e.u))
        u_dot[e.dependent] = dependent.speeds(-substitute(e.gamma, e.u, e.solved_u) - e.A @ e.prescribed)
        e.correction[e.dependent] = dependent.speeds(-CORRECTION_RATE * e.errors)
        e.forces = dependent.forces(e.r[e.dependent])
        for i in e.dependent if given else ():
            message = (
                f'joint "{e.speeds[i].joint}" is at a singular position, where the given rates do not decide its own; '
                "drive another joint, or give every joint a rate"
            )
            ratios, reach = abs(basis[i, given]), abs(e.A).sum(axis=0)
            is_regular = (ratios < SINGULAR_RATIO) & (ratios * reach[i] <= DEAD_CENTRE * reach[given])
            e.requirements.append((np.all(is_regular), message))
        if e.mechanism.loops:
            _require_one_branch(e)
        if dependent.is_redundant:
            e.require_consistent("give rate= to as many joints as the mechanism has freedoms, or to all")
    if e.free:
        basis = basis[:, e.free]
        r = substitute(e.r, concatenate([e.u, e.unknowns.u_dot]), concatenate([e.solved_u, u_dot]))
        is_tree = not e.dependent and all(strut.is_massless for strut in e.mechanism.struts.values())
        free = [e.speeds[i] for i in e.free]
        factors = Articulated(e.mechanism, free) if is_tree else Symmetric(e.mass_matrix(basis))
        e.require_mass(factors)
        u_dot = u_dot - basis @ factors.solve(basis.T @ r)
    e.solved_u_dot = u_dot


def _require_one_branch(e: Equations) -> None:
    """At a change point the dependent speeds stay finite, but their columns of the constraints become dependent.

    A pivot then dips to zero as a parabola does, which the solver cannot stride over unseen.
    """
    A = e.A[:, e.dependent]
    kinds = [e.mechanism.joints[e.speeds[i].joint].layout.kind for i in e.dependent]
    # A slider's column is the same at any size of the mechanism, so the others tell the size.
    turning = [column for column, kind in enumerate(kinds) if kind != "prismatic"]
    factors = Symmetric((A.T * weights(e.constraints, A[:, turning])) @ A)
    for i, pivot, scale in zip(e.dependent, factors.pivots, factors.scales):
        e.requirements.append((pivot > scale / DEAD_CENTRE**2, f'joint "{e.speeds[i].joint}" {CHANGE_POINT}'))


def weights(constraints: list[Constraint], matrix: Matrix) -> Vector:
    """They make the rows that hold distances as large as those that hold angles, whatever the mechanism's size."""
    size = sum((row @ row for constraint, row in zip(constraints, matrix) if not constraint.is_angular), 1e-12)
    return array([1.0 if constraint.is_angular else 1 / size for constraint in constraints])


def _solve_augmented(e: Equations) -> None:
    """Every speed is a state. Bayo and Ledesma's augmented Lagrangian needs no choice among the constraints, so it
    takes redundant ones, massless links and dead centres alike, and gives the least forces that hold the mechanism.
    """
    e.forces = zeros(len(e.constraints))
    if e.free:
        M, A = mirrored(e.mass_matrix(eye(len(e.u))[:, e.free])), e.A[:, e.free]
        penalty = PENALTY * np.trace(M) * weights(e.constraints, A)
        factors = Symmetric(M + (A.T * penalty) @ A)
        e.require_mass(factors)
        f = -substitute(e.r, e.unknowns.u_dot, e.prescribed)[e.free]
        wanted = -e.gamma - e.A @ e.prescribed - CORRECTION_RATE * e.rates
        u_dot, miss = zeros(len(e.free)), wanted
        for _ in range(PASSES):
            u_dot = u_dot + factors.solve(f - M @ u_dot + A.T @ (e.forces + penalty * miss))
            miss = wanted - A @ u_dot
            e.forces = e.forces + penalty * miss
        e.solved_u_dot = array(e.prescribed)
        e.solved_u_dot[e.free] = u_dot
        e.correction[e.free] = factors.solve(A.T @ (-CORRECTION_RATE * penalty * e.errors))
        _require_regular(e, M, A, factors)
    e.require_consistent("a prescribed motion jumps, or asks for more than the mechanism can reach")


def _require_regular(e: Equations, M: Matrix, A: Matrix, factors: Symmetric) -> None:
    """A pass keeps a free motion whole and removes a forbidden one. Only near a singular position, where a linkage
    could go on in two ways, is there a motion that it half removes, and that a second pass therefore changes.

    That zone is narrow. The solver finds it by a pivot in `require_mass`, which dips there as a parabola does.
    """
    once = factors.solve(M @ np.cos(np.arange(1, len(M) + 1) ** 2))
    change = once - factors.solve(M @ once)
    blame = abs(A @ change)
    is_regular, worst = change @ change < SLACK**2, np.max(blame)
    for constraint, share in zip(e.constraints, blame):
        e.requirements.append((is_regular | (share < worst), f"{constraint.owner} {CHANGE_POINT}"))

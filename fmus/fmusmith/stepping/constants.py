"""The sizes and tables of one model, which the stepping classes inherit and read. In C they are constants."""

from dataclasses import dataclass

Indices = tuple[int, ...]
Reals = tuple[float, ...]

# The groups of computed variables, as bits. Each group is computed when one of its variables is read.
LIGHT_OUTPUTS, HEAVY_OUTPUTS, DERIVATIVES = 1, 2, 4

# The phases of an instance, as bits.
INSTANTIATED, INITIALIZING, STEPPING, TERMINATED, FAILED = 1, 2, 4, 8, 16
BEFORE_START = INSTANTIATED | INITIALIZING
RUNNING = BEFORE_START | STEPPING
# The types by which an importer gets and sets. An enumeration is an integer.
REAL, INTEGER, BOOLEAN, STRING = 1, 2, 3, 4
TYPE_NAMES = ("", "Real", "Integer", "Boolean", "String")
# A result is whatever the model itself computes or keeps.
PARAMETER, INPUT, RESULT = 0, 1, 2


@dataclass(frozen=True, eq=False, repr=False)
class Dimension:
    STATES: int


@dataclass(frozen=True, eq=False, repr=False)
class Block(Dimension):
    """The slots, in order: given, computed (the derivatives last), held, continuous and private; then start values."""

    SLOTS: int
    FIRST_COMPUTED: int
    FIRST_DERIVATIVE: int
    # The mutable slots are the held and the continuous ones. Each has its start value `TO_START` slots further on.
    FIRST_MUTABLE: int
    MUTABLES: int
    TO_START: int
    FIRST_STATE: int
    FIRST_PRIVATE: int
    FIRST_START: int


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """The methods are, in order, those of the clocks, of the events and of each step; initialize; terminate."""

    CLOCKS: int
    PERIOD_SLOT: Indices
    OFFSET_SLOT: Indices
    EVENTS: int
    FIRES_AT_START: Indices
    FIRST_INITIALIZER: int
    FIRST_TERMINATOR: int
    METHODS: int


@dataclass(frozen=True, eq=False, repr=False)
class SwitchTables:
    # The relations are, in order: comparisons, the two bounds of each cell (as of `floor`), and steep functions.
    # Each has a gap. The angles of the sines and cosines follow as further gaps.
    RELATIONS: int
    FIRST_BOUND: int
    FIRST_STEEP: int
    GAPS: int
    # How deeply the switches lie in each other's arguments and branches.
    NESTING: int
    HAS_GUARDED_ROOTS: int
    # The slots of the modes, of whether each slider slides, and of the flag that one is flipped.
    FIRST_MODE: int
    FIRST_SLIDES: int
    FLIPPED_SLOT: int
    FLAGS: int
    MODE_SLOTS: int
    # A relation's place in `modes`, and what crossing it adds there: 0 for a comparison, whose mode is a sign.
    MODE_OF: Indices
    MODE_CHANGE: Indices

    SLIDERS: int
    EDGES: int
    RELATION_OF_SLIDER: Indices
    # Whether a slider's switch acts only on the second derivative of its gap, so that its edge is the gap's rate.
    IS_SECOND_ORDER: Indices
    # Whether the equations may treat its edge as a case of its own, and not merely as lying between its sides.
    HAS_OWN_EDGE: Indices
    # The sliders of one batch act on different derivatives and edges, so one evaluation shows the jumps of all.
    SLIDER_BATCHES: int
    BATCH_OF_SLIDER: Indices
    JUMPS: int
    FIRST_JUMP: Indices
    STATE_OF_JUMP: Indices
    # The matrix of how each slider's share changes each edge's rate, column by column.
    FIRST_SLIDER_ROW: int
    FIRST_COUPLING: Indices
    EDGE_OF_COUPLING: Indices
    CELL_OF_COUPLING: Indices
    CELL_OF_OWN_EDGE: Indices
    # The relations of requirements and events that read what a slider switches.
    AVERAGED_GAPS: int
    AVERAGED_RELATIONS: Indices
    # The groups with a variable that a slider switches, such as a friction force; if there is one, the computed slots.
    AVERAGED_GROUPS: int
    AVERAGED_SLOTS: int


@dataclass(frozen=True, eq=False, repr=False)
class FactorPattern:
    """Row-compressed, with one linear system after another."""

    ROWS: int
    CELLS: int
    # The unknown of each row, counted within its own system.
    ORDER: Indices
    ROW_START: Indices
    COLUMN: Indices
    DIAGONAL: Indices


@dataclass(frozen=True, eq=False, repr=False)
class Scales:
    """What is known beforehand of the states' sizes and of the strides."""

    NOMINAL: Reals
    MAX_STRIDE: float
    # Pairs of states of which the follower's derivative has their difference, as along a chain of masses.
    LINKS: int
    LEADER: Indices
    FOLLOWER: Indices


@dataclass(frozen=True, eq=False, repr=False)
class SolverTables:
    """Which methods are built in, and the pattern of the Jacobian, column by column."""

    HAS_EXPLICIT: int
    HAS_STIFF: int
    # Of a stiff stride, in explicit ones.
    STIFF_COST: float
    HAS_JACOBIAN: int
    DERIVATIVES_READ_TIME: int
    SLOPES: int
    FIRST_SLOPE: Indices
    ROW_OF_SLOPE: Indices
    CELL_OF_SLOPE: Indices
    # The states of one batch share no derivative, so one evaluation gives all their columns.
    STATE_BATCHES: int
    FIRST_OF_STATE_BATCH: Indices
    BATCHED_STATES: Indices


@dataclass(frozen=True, eq=False, repr=False)
class Access:
    """What an importer may do with each visible variable. They count from 1; number 0 stands for no variable."""

    REFERENCES: int
    VARIABLE_OF_SLOT: Indices
    TYPE: Indices
    ROLE: Indices
    GROUP: Indices
    # The phases in which it can be set.
    SETTABLE_IN: Indices
    LEAST: Reals
    GREATEST: Reals
    # The values of its enumeration, if it has one, reach from its own first member to the next variable's.
    FIRST_MEMBER: Indices
    MEMBERS: Indices
    TEXT_BYTES: int


Constants = Dimension | Schedule | SwitchTables | FactorPattern | Scales | SolverTables | Access

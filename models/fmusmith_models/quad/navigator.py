"""A navigator that maps, plans and replans."""

import enum
import math

from fmusmith import Option, Output, Parameter, State, every
from fmusmith_models.quad.geometry import Pose, magnitude, pose_in, tabulate_beams
from fmusmith_models.quad.navigation import driving, grid, guide, path, search, timing
from fmusmith_models.quad.navigation.grid import Grid, Scan
from fmusmith_models.quad.navigation.limits import Limits, gentle_stop, is_standing
from fmusmith_models.quad.shared import Pilot

# The attempts at one plan: briefly and with no long detour, over the whole grid, then finely, and finely again after
# each place that the search could not pass has been put in doubt.
QUICK, GUIDED, FINE, LAST_ATTEMPT = 0, 1, 2, 7
# Seconds of searching before a quick attempt ends, and before a longer one settles for part of the way.
QUICK_TIME, PATIENCE = 0.15, 0.4
MOST_STALLS = 12
# Trouble far ahead is looked for only this often, in seconds.
REVIEW_INTERVAL = 2.0


class Task(enum.Enum):
    FOLLOWING = 1
    GUIDING = 2
    SEARCHING = 3


class Navigator(Pilot):
    """Builds an occupancy grid from the scans, plans a path that the vehicle can drive, and replans as it sees more."""

    cells = Option(768, "Along each side of the grid, which is centred between the start and the goal")
    cell_size = Parameter(0.0, "m", "Zero for a quarter of the width, or more if the goal is far", min=0)
    margin = Parameter(-1.0, "m", "Least clearance of a plan, above zero; -1 for an eighth of the width", min=-1)
    max_reverse_speed = Parameter(1.5, "m/s", "Never more than max_speed", min=1e-3)
    max_lateral_acceleration = Parameter(3.0, "m/s2", min=1e-2)
    max_steering_rate = Parameter(1.0, "rad/s", min=1e-2)
    initial_steering = Parameter(0.0, "rad")
    clear_behind = Parameter(0.0, "m", "Ground behind the start that is known to be free", min=0, max=1000)

    no_way = Output("", "True once it has found that no way leads to the goal; it then stops", type=bool)
    plans = Output("", "Paths planned so far", type=int)
    planned_path = Output("m", "x, y of points on the path ahead, closer together near the vehicle", size=(24, 2))

    is_placed = State(False, hidden=True)
    corner = State(0.0, size=2, hidden=True)
    cell = State(0.0, hidden=True)
    nearest = State(0.0, size=(cells, cells, 2), hidden=True)
    struck = State(0, size=(cells, cells), hidden=True)
    seen = State(False, size=(cells, cells), hidden=True)
    directions = State(0.0, size=(2, Pilot.beams), hidden=True)
    old_ranges = State(0.0, size=Pilot.beams, hidden=True)
    poses = State(0.0, size=(4, 3), hidden=True)
    scans = State(0, hidden=True)
    evidence = State(0.0, size=2, hidden=True)
    is_late = State(False, "", "Whether the scans have been found to arrive one period after their pose")

    costs = State(0.0, size=(lambda options: options.cells // 2,) * 2, hidden=True)
    doubts = State(0.0, size=(lambda options: options.cells // 2,) * 2, hidden=True)
    nodes = State(0.0, size=(search.MOST_NODES, search.COLUMNS), hidden=True)
    bins = State(0, size=search.BINS + 1, hidden=True)
    queue = State(0.0, size=(lambda options: max(search.MOST_NODES, options.cells**2 // 5), 2), hidden=True)
    task = State(Task.FOLLOWING)
    attempt = State(0)
    expected = State(0.0, hidden=True)
    samples_searched = State(0, hidden=True)
    is_from_rest = State(False, hidden=True)
    is_partial = State(False, hidden=True)
    next_review = State(0.0, hidden=True)
    stalls = State(0)
    stall_place = State(0.0, size=2, hidden=True)

    route = State(0.0, size=(path.MOST_ROWS, path.COLUMNS), hidden=True)
    row = State(0, hidden=True)
    last_row = State(0, hidden=True)

    @every(Pilot.period)
    def sample(self) -> None:
        is_valid = math.isfinite(self.pose[0] + self.pose[1] + self.pose[2]) and abs(self.speed) < 1e3
        self.require(is_valid, "the navigator's pose or speed is not a usable number; check what drives them")
        limits = self.limits()
        if not self.is_placed:
            self.place_grid()
        ground = Grid(self.cell, 1 / self.cell, self.nearest, self.struck, self.seen)
        pose = (self.pose[0] - self.corner[0], self.pose[1] - self.corner[1], self.pose[2])
        if not self.is_placed:
            self.set_out(ground, limits, pose)
        self.observe(ground, limits, pose)

        to_goal = magnitude(self.pose[0] - self.goal[0], self.pose[1] - self.goal[1])
        self.arrived = self.arrived or to_goal <= self.goal_radius
        self.advance(limits, pose)
        if not (self.arrived or self.no_way):
            self.plan(ground, limits, pose)
        self.steering, self.acceleration, is_held = driving.command(
            self.route, self.row, ground, limits, pose, self.speed, self.steering
        )
        if is_held and is_standing(limits, self.speed):
            self.stall(pose)
        path.outline(self.route, self.row, self.last_row, self.corner, self.planned_path)

    def limits(self) -> Limits:
        return Limits(
            self.wheelbase,
            self.length,
            self.width,
            self.max_steering,
            self.max_steering_rate,
            self.max_speed,
            min(self.max_reverse_speed, self.max_speed),
            self.max_acceleration,
            self.max_lateral_acceleration,
            self.margin if self.margin > 0 else self.width / 8,
            self.period,
        )

    def place_grid(self) -> None:
        self.require(
            self.margin > 0 or self.margin == -1,
            "the navigator needs a margin above zero; leave it out for an eighth of the width",
        )
        self.require(self.cells >= 32, "the navigator's grid is too small; build it with cells of at least 32")
        span = max(abs(self.goal[0] - self.pose[0]), abs(self.goal[1] - self.pose[1])) + 4 * self.length
        self.cell = self.cell_size if self.cell_size > 0 else max(self.width / 4, 1.3 * span / self.cells)
        self.require(
            span < self.cells * self.cell, "the goal lies beyond the grid; raise cell_size or the option cells"
        )
        self.require(
            self.cell <= self.width,
            "the grid's cells are wider than the vehicle; lower cell_size, or raise the option cells for a far goal",
        )
        for axis in range(2):
            self.corner[axis] = (self.pose[axis] + self.goal[axis] - self.cells * self.cell) / 2

    def set_out(self, ground: Grid, limits: Limits, pose: Pose) -> None:
        self.is_placed = True
        self.steering = min(max(self.initial_steering, -self.max_steering), self.max_steering)
        self.poses[0, 0], self.poses[0, 1], self.poses[0, 2] = pose
        tabulate_beams(self.directions, self.aperture)
        grid.add_standing_place(ground, limits, pose, self.clear_behind)
        path.begin(self.route, pose)
        if not is_standing(limits, self.speed):
            coasting = math.copysign(self.commitment(limits), self.speed)
            self.last_row = path.add_arc(self.route, 0, limits, math.tan(self.steering) / self.wheelbase, coasting)
            path.set_speeds(self.route, self.last_row, ground, limits)

    def observe(self, ground: Grid, limits: Limits, pose: Pose) -> None:
        scan, poses = Scan(self.range, self.directions, self.max_range, self.mount_offset), self.poses
        is_new = False  # A laser that is slower than the navigator repeats its scan.
        for beam in range(self.beams):
            is_new |= scan.ranges[beam] != self.old_ranges[beam]
        for axis in range(3):
            poses[1, axis], poses[0, axis] = poses[0, axis], pose[axis]
        if is_new:
            self.is_late = timing.weigh(self.evidence, scan, self.old_ranges, self.aperture, poses, self.cell)
            for axis in range(3):
                poses[2, axis], poses[3, axis] = poses[0, axis], poses[1, axis]
            for beam in range(self.beams):
                self.old_ranges[beam] = scan.ranges[beam]
            grid.add_hits(ground, limits, scan, pose_in(poses, int(self.is_late)))
        # Further out than this, something as wide as a cell could hide between two beams.
        resolved = max(self.cell * (self.beams - 1) / self.aperture, 2 * self.length)
        useful = gentle_stop(limits, self.max_speed) + 3 * self.length
        # Under way, ground stays in view for many scans, so the beams can take turns.
        skip = 4 if abs(self.speed) > 0.4 * self.max_speed else 1
        self.scans += 1
        grid.add_sight(ground, scan, pose_in(poses, int(self.is_late)), min(resolved, useful), self.scans, skip)

    def advance(self, limits: Limits, pose: Pose) -> None:
        self.row = driving.locate(self.route, self.row, pose)
        remaining = driving.left_of_leg(self.route, self.row, pose, self.length)
        if remaining < self.length / 100 and is_standing(limits, self.speed):
            self.row = path.leg_end(self.route, self.row, self.length)

    def commitment(self, limits: Limits) -> float:
        """The stretch of path that is kept while the rest is planned again."""
        return gentle_stop(limits, self.speed) + math.fabs(self.speed) * (QUICK_TIME + 2 * max(limits.period, 0.05))

    def plan(self, ground: Grid, limits: Limits, pose: Pose) -> None:
        """Does one sample's share of the planning, so that no sample takes long."""
        goal = (self.goal[0] - self.corner[0], self.goal[1] - self.corner[1], self.goal_radius)
        if self.task == Task.FOLLOWING and self.review(ground, limits, pose):
            self.attempt = QUICK if self.stalls < 2 else FINE - self.stalls % 2
            self.task = Task.GUIDING
            guide.restart(self.costs, self.queue, ground, limits, goal)
        tree = search.Tree(self.nodes, self.bins, self.queue, self.costs)
        query = search.Query(goal, self.attempt == QUICK, self.attempt >= FINE, self.is_from_rest and self.stalls > 0)
        end, before = pose_in(self.route, self.last_row), max(self.last_row - 1, 0)
        if self.task == Task.GUIDING:
            expected = max(self.expected, magnitude(goal[0] - end[0], goal[1] - end[1]))
            most = 1.03 * expected + 8 * self.length if self.attempt == QUICK else math.inf
            if guide.march(self.costs, self.doubts, self.queue, ground, limits, end, most):
                self.task, self.samples_searched = Task.SEARCHING, 0
        elif self.task == Task.SEARCHING:
            if self.samples_searched == 0:
                curvature, direction = self.route[before, path.CURVATURE], self.route[before, path.DIRECTION]
                search.plant(tree, ground, limits, query, end, curvature, direction)
            self.samples_searched += 1
            self.conclude(search.grow(tree, ground, limits, query), tree, ground, limits, goal)

    def review(self, ground: Grid, limits: Limits, pose: Pose) -> bool:
        """Whether a new plan is needed. If so, the path is cut where that plan is to begin."""
        is_due = self.time >= self.next_review
        commitment = self.commitment(limits)
        near = self.row + int((2 * commitment / self.length + 3) * path.ROWS_PER_LENGTH)
        checked = self.last_row if is_due else min(near, self.last_row)
        blocked, is_crowded = path.first_trouble(self.route, self.row, checked, ground, limits)
        if is_due:
            self.next_review = self.time + REVIEW_INTERVAL
        is_at_rest = is_standing(limits, self.speed)
        is_spent = self.row == self.last_row and is_at_rest
        is_spent |= self.is_partial and path.leg_end(self.route, self.row, commitment + self.length) == self.last_row
        if not (is_spent or is_crowded or (is_due and self.plans == 0)):
            return False
        self.is_from_rest = is_at_rest
        self.expected = self.route[self.last_row, path.ALONG] - self.route[self.row, path.ALONG]
        if is_at_rest:
            self.row = self.last_row = path.begin(self.route, pose)
        else:
            cut = path.leg_end(self.route, self.row, commitment + self.length / path.ROWS_PER_LENGTH)
            if blocked <= checked:
                cut = min(cut, max(blocked - path.ROWS_PER_LENGTH // 2, self.row + 1))
            first = max(self.row - path.ROWS_PER_LENGTH, 0)
            self.row, self.last_row = self.row - first, path.keep(self.route, first, cut)
        return True

    def conclude(
        self, outcome: int, tree: search.Tree, ground: Grid, limits: Limits, goal: tuple[float, float, float]
    ) -> None:
        # Far walls are seen as rows of points, whose gaps mislead the guide. Driving nearer settles that sooner.
        is_impatient = self.samples_searched == self.samples_in(PATIENCE)
        self.is_partial = outcome == search.PAUSED and self.attempt > QUICK and is_impatient
        if self.is_partial:
            outcome = search.lookout(tree, limits) or outcome
        if outcome > 0:
            self.last_row = path.add_branch(self.route, self.last_row, limits, self.nodes, outcome)
            path.set_speeds(self.route, self.last_row, ground, limits)
            self.task = Task.FOLLOWING
            self.plans += 1
        elif outcome == search.PAUSED and (self.attempt > QUICK or self.samples_searched < self.samples_in(QUICK_TIME)):
            pass
        elif self.attempt == GUIDED:
            self.attempt, self.samples_searched = FINE, 0
        elif self.attempt == QUICK or (outcome == search.FULL and self.attempt < LAST_ATTEMPT):
            if self.attempt > QUICK:
                x, y, _ = pose_in(self.nodes, search.furthest(tree))
                guide.doubt(self.doubts, ground, limits, x, y)
            guide.restart(self.costs, self.queue, ground, limits, goal)
            self.task = Task.GUIDING
            self.attempt += 1
        elif self.is_from_rest:
            self.give_up()
        else:
            # The vehicle stops at the end of what it has, and tries again with what it sees from there.
            self.task = Task.FOLLOWING

    def samples_in(self, seconds: float) -> int:
        return max(int(seconds / self.period + 0.5), 1)

    def stall(self, pose: Pose) -> None:
        """The path leads onto ground that is unseen or too tight: drops it, so that the next plan starts here."""
        has_moved = magnitude(pose[0] - self.stall_place[0], pose[1] - self.stall_place[1]) > self.length / 4
        if has_moved:
            self.stall_place[0], self.stall_place[1], self.stalls = pose[0], pose[1], 0
        self.stalls += 1
        self.task = Task.FOLLOWING
        self.row = self.last_row = path.begin(self.route, pose)
        if self.stalls > MOST_STALLS and not self.arrived:
            self.give_up()

    def give_up(self) -> None:
        self.no_way, self.task = True, Task.FOLLOWING
        self.log("no way leads to the goal; stopped at x, y =", self.pose[0], self.pose[1])

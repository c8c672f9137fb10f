import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt

from fmusmith import InputError
from fmusmith_harness.scenarios.replay import replay
from fmusmith_models.rover.logs import Layout, read_log
from support import command

SQUARES = Layout({"time": 1, "x": 2, "y": 3, "heading": 4, "right": 5, "left": 6}, increments=True)
SLOPE = np.radians(4.5)


def thesis_rows():
    """Straight up the thesis's ramp, surging, at uneven times."""
    time = np.cumsum(np.random.default_rng(0).uniform(0.008, 0.012, 600))
    time -= time[0]
    angle, acceleration = 8 * time - 4 * np.sin(2 * time), 16 * np.sin(2 * time)
    pulses, zero = np.round(angle * 960 / (2 * np.pi)) + 500, 0 * time
    felt = [0.035 * acceleration + 9.81 * np.sin(SLOPE), zero, zero + 9.81 * np.cos(SLOPE)]
    return np.column_stack([time + 100, *felt, zero, zero, zero, -pulses, pulses])


def saved(folder, rows, **options):
    np.savetxt(folder / "log.csv", rows, **{"delimiter": ","} | options)
    return folder / "log.csv"


def test_a_log_in_the_thesis_layout_gives_its_torques_and_its_imu(tmp_path):
    result = replay(saved(tmp_path, thesis_rows()), parameters={"slope": SLOPE})
    inner = (result.time > 0.5) & (result.time < 5.5)
    expected = 0.035 / 2 * (1.34 * 9.81 * np.sin(SLOPE) + 1.4 * 0.035 * 16 * np.sin(2 * result.time))
    assert result["rover.torque"][inner] == pytest.approx(np.c_[expected, expected][inner], abs=0.001)
    assert result["rover.accelerometer"][inner] == pytest.approx(result["measured.accelerometer"][inner], abs=0.04)
    assert result.passed


def test_another_layout_gives_the_same_log(tmp_path):
    rows = thesis_rows()
    rows[:, 6] = 90.0
    expected = read_log(saved(tmp_path, rows))
    other = np.column_stack([rows[:, 8] % 1024, -rows[:, 7] % 1024, 1000 * rows[:, 0], np.radians(-rows[:, 6])])
    path = saved(tmp_path, np.repeat(other, 2, axis=0), delimiter=";", header="L;R;Millis;wz", comments="")
    columns = {"time": "millis", "left": "L", "right": 2, "gyro_z": "-wz"}
    log = read_log(path, Layout(columns, rollover=1024, time_unit="ms", gyro_unit="rad/s"))
    assert log.wheel_rate == pytest.approx(expected.wheel_rate, abs=1e-6)
    assert log.measured["gyro_z"] == pytest.approx(np.pi / 2) == expected.measured["gyro_z"]


def test_a_log_may_hold_dates_and_the_wheels_angles(tmp_path):
    seconds = np.arange(40)
    rows = "".join(f"2026-03-14 10:00:{second:02},{90 * second},{second}\n" for second in seconds)
    (tmp_path / "log.csv").write_text(f"stamp,left [deg],right (rev)\n{rows}")
    log = read_log(tmp_path / "log.csv", Layout({"time": 1, "left": "left", "right": "right"}), cutoff=0)
    assert log.time == pytest.approx(seconds) and log.wheel_rate[5] == pytest.approx([np.pi / 2, 2 * np.pi])


@pytest.mark.parametrize(
    ("track", "radii", "published"), [(0.2, (0.042, 0.042), 33.256), (0.201458, (0.084046 / 2, 0.083954 / 2), 7.157)]
)
def test_a_real_robots_odometry_errors_are_the_published_ones(data, track, radii, published):
    """Sousa, Petry, Costa and Moreira's OptiOdom data: the worst final error of six squares, in mm."""
    parameters = {"track": track, "encoder_resolution": 2796.8}
    results = [replay(path, SQUARES, parameters=parameters, wheel_radii=radii) for path in data.glob("odometry/*.csv")]
    errors = [np.hypot(*(result["rover.pose"] - result["measured.pose"])[-1, :2]) for result in results]
    assert len(errors) == 6 and 1000 * max(errors) == pytest.approx(published, abs=1.0)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows[:, :6], {}, "has 6 columns, not the thesis's nine"),
        (lambda rows: rows[::-1], {}, r"log.csv:2: time goes back"),
        (lambda rows: rows[:5], {}, "needs 10 at least"),
        (lambda rows: rows - np.outer(rows[:, 0] > 103, np.eye(9)[8]) * 65536, {}, r"csv:\d+: the left .* --rollover"),
        (lambda rows: rows[::20], {}, "cutoff must be"),
        (lambda rows: rows, {"wheel_radii": (0.03, -1)}, "radii of the left and the right"),
        (lambda rows: rows, {"parameters": {"trak": 1.0}}, 'did you mean "track"'),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        replay(saved(tmp_path, change(thesis_rows())), **options)


def test_the_command_writes_the_results_and_the_report(tmp_path):
    arguments = ["replay", saved(tmp_path, thesis_rows()), "-o", tmp_path / "out"]
    status, printed = command(*arguments, "--set", "slope=0.07854")
    assert status == 0 and "gyro_z error" in printed
    assert "Wheel torques" in (tmp_path / "out/report.html").read_text("utf-8")
    status, printed = command(*arguments, "--column", "lefft=2")
    assert status == 2 and 'did you mean "left"' in printed


@pytest.mark.parametrize("left", ["Left", "enc_left_ticks"])
def test_a_header_that_contradicts_the_thesis_layout_is_refused(tmp_path, left):
    with pytest.raises(InputError, match=f'"{left}" is column 8'):
        read_log(saved(tmp_path, thesis_rows(), header=f"time,a,b,c,d,e,f,{left},Right", comments=""))


def test_the_filter_is_a_butterworth_run_both_ways(tmp_path):
    time, pulses = np.arange(501) / 100, np.cumsum(np.random.default_rng(0).integers(-5, 20, (501, 2)), axis=0)
    log = read_log(saved(tmp_path, np.c_[time, pulses]), Layout({"time": 1, "left": 2, "right": 3}), cutoff=7.0)
    expected = sosfiltfilt(butter(2, 7.0, fs=100, output="sos"), pulses - pulses[0], axis=0, padlen=400)
    assert log.wheel_angle == pytest.approx(expected * 2 * np.pi / 960, abs=1e-9)


@settings(max_examples=60)
@given(
    intervals=st.lists(st.integers(5, 30), min_size=10, max_size=40),
    rates=st.tuples(st.integers(-9, 9), st.integers(-9, 9)),
    start=st.integers(0, 10**9),
    order=st.permutations(range(3)),
    unit=st.sampled_from([("s", 1e-3), ("ms", 1), ("us", 1e3), ("ns", 1e6)]),
    sign=st.sampled_from([1, -1]),
    increments=st.booleans(),
    rollover=st.sampled_from([None, 1024, 65536]),
    separator=st.sampled_from(",;\t "),
)
def test_steady_wheels_are_read_as_steady_in_any_layout(
    tmp_path, intervals, rates, start, order, unit, sign, increments, rollover, separator
):
    """Times are in ms, and rates in pulses a ms."""
    time = np.cumsum(intervals)
    pulses = (np.outer(intervals, rates) if increments else start + np.outer(time, rates)) * [1, sign]
    rows = np.empty((len(time), 3))
    rows[:, order] = np.c_[(start + time) * unit[1], pulses % rollover if rollover else pulses]
    columns = {"time": order[0] + 1, "left": order[1] + 1, "right": sign * (order[2] + 1)}
    log = read_log(saved(tmp_path, rows, delimiter=separator), Layout(columns, increments, rollover, unit[0]))
    assert log.time[-1] == pytest.approx((time[-1] - time[0]) / 1000, abs=1e-6)
    assert log.wheel_rate / (2 * np.pi) * 0.96 == pytest.approx(np.tile(rates, (len(log.time), 1)), abs=1e-4)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 8), st.floats() | st.text(max_size=3)), max_size=3))
@pytest.mark.filterwarnings("error")
def test_a_damaged_log_is_refused_or_gives_finite_rates(tmp_path, damage):
    rows = thesis_rows()[:12].astype(object)
    for row, column, cell in damage:
        rows[row, column] = cell
    try:
        log = read_log(saved(tmp_path, rows, fmt="%s", encoding="utf-8"))
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        assert np.isfinite(log.wheel_acceleration).all()

import subprocess
import sys

import numpy as np
import pytest

from fmusmith import InputError
from fmusmith_harness.scenarios.replay import replay
from fmusmith_models.rover.logs import Layout, read_log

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
        (lambda rows: rows[::20], {}, "cutoff must be"),
        (lambda rows: rows, {"wheel_radii": (0.03, -1)}, "radii of the left and the right"),
        (lambda rows: rows, {"parameters": {"trak": 1.0}}, 'did you mean "track"'),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        replay(saved(tmp_path, change(thesis_rows())), **options)


def test_the_command_writes_the_results_and_the_report(tmp_path):
    command = [sys.executable, "-m", "fmusmith_harness", "replay", saved(tmp_path, thesis_rows())]
    done = subprocess.run([*command, "--set", "slope=0.07854"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "gyro_z error" in done.stdout
    assert "Wheel torques" in (tmp_path / "out/report.html").read_text()
    done = subprocess.run([*command, "--column", "lefft=2"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and 'did you mean "left"' in done.stderr


def test_a_header_that_contradicts_the_thesis_layout_is_refused(tmp_path):
    with pytest.raises(InputError, match='"Left" is column 8'):
        read_log(saved(tmp_path, thesis_rows(), header="time,a,b,c,d,e,f,Left,Right", comments=""))

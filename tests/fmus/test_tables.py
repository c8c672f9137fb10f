from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmusmith import InputError, read_table
from fmusmith.support.tables import reading

ROWS = [[0, 1.5, -2], [0.5, 1250.25, 3e-7]]


def read(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b\n0,1.5,-2\n0.5,1250.25,3e-7\n",
        "\ufeffTime;A;B\r\n0;1,5;-2\r\n0,5;1250,25;3E-07\r\n;;\r\n",
        'Test 4, on the bench\n\n"time"\t"a"\t"b"\n0\t1.5\t-2\n\n0.5\t1250.25\t3e-7',
        "Run 7,,\ntime, a, b,\ns,m,V,\n0, 1.5, -2,\n# paused\n.5, +1250.25, 3e-7,\n",
        'run,time,a,b,remark\nfirst,0,1.5,-2,\nfirst,0.5,1250.25,3e-7,"slow, then fast."\n',
        "# time a b\n0 1.5 -2\n0.5 1250.25 3e-7\n",
        ",time,a,b\n0,0,1.5,-2\n1,0.5,1250.25,3e-7\n",
        "Sample rate,10,Hz\ntime,a,b\n0,1.5,-2\n0.5,1250.25,3e-7\n",
        "time,a,b,spare\nms,m,,-\n0,1.5,-2,\n500,1250.25,3e-7,1\n",
        "Time [ms],a (m/s),b[V]\n0,1.5,-2\n500,1250.25,3e-7\n",
        "date;time;a;b\n01.02.2026;0;1,5;-2\n01.02.2026;0,5;1250,25;3e-7\n",
        "sep=;\n;time;a;b\n;0;1.5;-2\n;0.5;1250.25;3e-7\n",
        "time   a       b\n  0    1.5    -2\n  0.5  1250.25 3e-7\n",
        'time,a,b\r0,"1,5",-2\r"0,5","1250,25",3e-7\r',
        'time,a,b,part\n0,1.5,-2,5" pipe\n0.5,1250.25,3e-7,3" pipe\n',
        'time,a,b,part\n0,1.5,-2,"\n0.5,1250.25,3e-7,"\n',
        'part,time,a,b\n"open,0,1.5,-2\n"two\nlines, ""quoted""",0.5,1250.25,3e-7\n',
        'time, part, a, b\n0, "x, y", 1.5, -2\n0.5, "z", 1250.25, 3e-7\n',
        "########\n### 2nd run\n########\ntime,a,b\n0,1.5,-2\n########\n#0.2,1,1\n0.5,1250.25,3e-7\n",
        "Group,Group,Other\ntime,a,b\n0,1.5,-2\n0.5,1250.25,3e-7\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_ones_numbers(tmp_path, text):
    table = read(tmp_path, text)
    assert np.column_stack([table.times(), table["a"], table["B"]]).tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,a\n0,1\n1,\n", "table.csv:3: column 2: the cell is empty"),
        ("t,a\n0,x\n1,2\n", 'table.csv:2: column 2: "x" is not a number'),
        ("t,a\n0,1\n1,nan\n", "table.csv:3"),
        ('t,a\n0,"1,250"\n1,"2,500"\n', 'table.csv:2: the comma in "1,250" could group thousands'),
        ("t;a\n0,5;1\n1;1.250,5\n", 'table.csv:3: the comma in "1.250,5"'),
        pytest.param("1,2\n" * 2000 + "1," * 60_000, "100 million cells", id="cells"),
        pytest.param("1," * 100_001, "100000 columns", id="columns"),
        pytest.param("x" * 200_000 + ",b\n1,2\n", "the header cannot be read", id="header"),
        ("t,a\n0,1\n#DIV/0!,2\n", 'table.csv:3: column 1: "#DIV/0!"'),
        ("t,a\n#N/A,2\n0,1\n", "table.csv:2: column 1"),
        ("t,a\n", "found no row of numbers"),
        (b"PK\x03\x04\x14\x00\n1,2\n", "a workbook or other binary file, not text; save the sheet as CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00", "a workbook"),
        ("t;a\n0;950\n1;1.200\n", 'table.csv:3: the point in "1.200" could group thousands'),
        ("t\ta\n0\t950\n1\t1.200\n".encode("utf-16"), 'table.csv:3: the point in "1.200"'),
        ("t,a\n0,0\n####,50\n1,72\n", 'table.csv:3: column 1: "####" is not a number; widen the column'),
        ("t;a\n########;#####\n1;72\n", 'table.csv:2: column 1: "########"'),
        ("t a\n0 0\n#### 50\n1 72\n", 'table.csv:3: column 1: "####"'),
        ("a\n####\n1\n", 'table.csv:2: column 1: "####"'),
        ("a\n0\n####\n1\n", 'table.csv:3: column 1: "####"'),
        ("a [m]\nNaN\n1\n", 'table.csv:2: column 1: "NaN"'),
        ("a [m]\nabout 2\n1\n", 'table.csv:2: column 1: "about 2"'),
        ("t;a\n0,5;950\n1;1.200\n", 'table.csv:3: the point in "1.200"'),
        ("", "the file is empty"),
        ("t;a\n0;0\n#NV;5\n", 'table.csv:3: column 1: "#NV"'),
        ('t,a\n0,5"\n', "table.csv:2: column 2"),
        ("time [ms],a\n0,1,2\n", "states a unit, but has no cell for each of the 3 columns"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError) as caught:
        assert read(tmp_path, text).values.size
    assert cause in str(caught.value)


def test_a_column_of_labels_is_refused_only_when_it_is_asked_for(tmp_path):
    table = read(tmp_path, "time,a,b\nearly,1,2\nlate,3,4\n")
    assert list(table["b"]) == [2, 4]
    with pytest.raises(InputError, match='table.csv:2: column 1: "early" is not a number'):
        table.times()


@pytest.mark.parametrize(
    "header",
    [
        "Time(ms),speed(rpm)",
        "time（ms）,speed（rpm）",
        "TIME [MS],SPEED [RPM]",
        "time {ms},speed (r/min)",
        "Time (milliseconds),speed [1/min]",
        "time,speed\nmsec,RPM",
        "time,speed\nms,rev/min",
        "time,speed\n[ms],(U/min)",
        "Bench 4,\nZeit,Drehzahl\nms,min⁻¹",
        "time,speed\nms,rpm\nsince the start,of the shaft",
        "ms,rpm\ntime,speed",
        "# time,speed\n# ms,rpm",
        "time,speed\n# ms,rpm",
        '"time\n[ms]","speed\n[rpm]"',
        "time_ms,speed_rpm",
        "TimeMs,SpeedRpm",
        "Milliseconds,speed-rpm",
        "Time <ms>,speed [rpm] filtered",
        "time (in ms),speed (in rpm)",
        "# units: ms,rpm\ntime,speed",
        "t / ms,n / rpm",
        "time in ms,speed in rpm",
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_units_are_read_as_people_state_them(tmp_path, header, separator):
    table = read(tmp_path, f"{header}\n0,0\n1000,60\n".replace(",", separator))
    assert list(table.times()) == [0, 1] and list(table.in_unit(1, "rad/s")) == pytest.approx([0, 2 * np.pi])


@pytest.mark.parametrize(
    "header", ["time [ms] speed [rpm]", "# time (ms) shaft speed (rpm)", "time speed\n[ms] [rpm]", "t in ms  n in rpm"]
)
def test_units_are_read_between_spaces(tmp_path, header):
    table = read(tmp_path, f"{header}\n0 0\n1000 60\n")
    assert list(table.times()) == [0, 1] and table.in_unit(1, "rad/s")[1] == pytest.approx(2 * np.pi)


@pytest.mark.parametrize(
    ("written", "unit", "two"),
    [
        *[(written, "K", 275.15) for written in ("°C", "℃", "ºC", "deg C", "degrees Celsius", "C", "DEGC")],
        *[(written, "N.m", 2) for written in ("Nm", "N·m", "N m", "N-m", "N*m", "NM")],
        *[(written, "m/s2", 2) for written in ("m/s²", "m/s^2", "m s-2", "m / s / s")],
        *[(written, "deg/s", 2) for written in ("°/s", "dps", "deg/sec")],
        ("g", "m/s2", 2 * 9.80665),
        ("mg", "m/s2", 2 * 9.80665e-3),
        ("g", "kg", 0.002),
        ("µm", "m", 2e-6),
        ("kΩ", "Ohm", 2000),
        ("mph", "m/s", 2 * 0.44704),
        ("J/(kg K)", "kJ/(kg.K)", 0.002),
        ("%", "1", 0.02),
    ],
)
def test_a_unit_in_a_file_need_not_be_spelt_as_in_modelica(tmp_path, written, unit, two):
    for header in (f"t,a ({written})", f"t,a\ns,{written}"):
        assert read(tmp_path, f"{header}\n0,2\n").in_unit("a", unit) == pytest.approx([two])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("time,a [blorps]", 'column 2: the unit "blorps" is unknown'),
        ("time,a(blorps)", 'column 2: the unit "blorps" is unknown'),
        ("time,a\ns,blorps", 'column 2: the unit "blorps" is unknown'),
        ("time,a\nblips,blorps", 'column 1: the unit "blips" is unknown'),
        ("time,a [Hz]", "column 2: cannot convert Hz to rad/s"),
        ("Sample,a", '"Sample" numbers the rows, and no column is named "time"'),
    ],
)
def test_a_unit_or_a_time_that_is_unclear_is_refused(tmp_path, header, cause):
    table = read(tmp_path, f"{header}\n0,1\n1,2\n")
    with pytest.raises(InputError, match=cause):
        assert len(table.times()) == len(table.in_unit(1, "rad/s"))


def test_a_name_that_only_seems_to_hold_a_unit_is_a_name(tmp_path):
    names = ["der(m)", "plant.der(h)", "y(1)", "x[2]", "x(t)", "V(in)", "current_rms", "x_bar", "in/out"]
    table = read(tmp_path, ",".join(names) + "\n" + ",".join("7" * len(names)))
    assert table.names == tuple(names) and [table.in_unit(name, "m")[0] for name in names] == [7] * len(names)


def test_a_line_of_units_may_be_short(tmp_path):
    assert list(read(tmp_path, "time,a,b\nms\n0,1,2\n1000,3,4\n").times()) == [0, 1]


def test_columns_that_differ_only_in_their_brackets_are_told_apart(tmp_path):
    table = read(tmp_path, "force(left),force(right)\n1,2\n")
    assert (table["Force (left)"][0], table["force(right)"][0]) == (1, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_a_degree_sign_is_read_in_each_usual_encoding(tmp_path, encoding):
    table = read(tmp_path, "Zeit [µs];Öl [°C]\r\n0;20,5\r\n1000000;21\r\n".encode(encoding))
    assert list(table.times()) == [0, 1] and list(table.in_unit("öl", "K")) == pytest.approx([293.65, 294.15])


@pytest.mark.parametrize(
    "text",
    [
        "Sample,Time(s),a\n1,0,7\n2,0.25,8\n",
        "#,t,a\n1,0,7\n2,0.25,8\n",
        "Nr,Dauer [ms],a\n1,0,7\n2,250,8\n",
        "k,timestamp_us,a\n1,0,7\n2,250000,8\n",
        "a,Elapsed time (ms)\n7,0\n8,250\n",
        "run,x,a\nfirst,0,7\nfirst,0.25,8\n",
        "date,seconds,a\n2026-03-14,0,7\n2026-03-14,0.25,8\n",
        "seconds,t,a\n0,20,7\n0.25,21,8\n",
        "a,when\n7,10:00:00\n8,10:00:00.25\n",
    ],
)
def test_the_time_is_found_behind_other_columns(tmp_path, text):
    assert list(read(tmp_path, text).times()) == [0, 0.25]


@pytest.mark.parametrize(
    ("header", "first", "second", "seconds"),
    [
        ("time", "2026-12-31 23:59:59.75", "2027-01-01T00:00:01", [0, 1.25]),
        ("stamp (UTC)", "2026-03-29T01:59:59+01:00", "2026-03-29T03:00:01+02:00", [0, 2]),
        ("timestamp", "2026-03-14T10:00:00.000001Z", "2026-03-14T10:00:00.000003Z", [0, 2e-6]),
        ("Zeit", "01.02.2026 10:00:00,5", "02.02.2026 10:00:01", [0, 86400.5]),
        ("time", "1/31/2026 11:59 PM", "2/1/2026 12:01 AM", [0, 120]),
        ("time", "31/01/2026 23:59", "01/02/2026 00:01", [0, 120]),
        ("time", "01/02/2026 10:00", "01/02/2026 10:01", [0, 60]),
        ("time", "28-Feb-2028 10:00:00", "1 Mar 2028 10:00:00", [0, 2 * 86400]),
        ("Date;Time", "2026-03-14;10:00:00", "2026-03-15;10:00:02", [0, 86402]),
        ("date", "2026-03-14", "2026-03-15", [0, 86400]),
        ("time", "23:59:59", "00:00:01", [0, 2]),
        ("time", "00:00:05", "00:01:05.5", [5, 65.5]),
        ("time", "00:01.5", "01:00.0", [1.5, 60]),
        ("time [hh:mm]", "10:00", "10:30", [0, 1800]),
        ("time [mm:ss]", "00:00", "10:30", [0, 630]),
    ],
)
def test_dates_and_times_of_day_count_from_the_first(tmp_path, header, first, second, seconds):
    table = read(tmp_path, f"{header};a\n{first};1\n{second};2\n")
    assert list(table.times()) == pytest.approx(seconds, rel=1e-12) and list(table["a"]) == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("01/02/2026 10:00", "01/03/2026 10:00", ':3: "01/03/2026 10:00" could have the day or the month first'),
        ("10:00", "10:30", ':2: "10:00" could be hours or minutes'),
        ("2026-02-28 10:00", "2026-02-30 10:00", ':3: "2026-02-30 10:00" is no date'),
        ("2026-02-28 10:00", "Total", ':3: "Total" is no time like the first'),
        ("2026-02-28 10:00", "2026-02-28 10:00", "too coarse"),
        ("10:00:05", "10:00:04", ":3: time goes back"),
    ],
)
def test_an_unclear_date_is_refused_with_its_line(tmp_path, first, second, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"time,a\n{first},1\n{second},2\n").times()


@pytest.mark.parametrize(
    "text", ["t;a\n0.5;950\n1;1.200\n", "t\ta\n1.000\t950.000\n2.000\t1.200\n", "t;a\n0;950\n1;1,200\n"]
)
def test_three_decimals_are_decimals_where_the_file_shows_it(tmp_path, text):
    assert list(read(tmp_path, text)["a"]) == [950, 1.2]


def test_a_first_row_without_its_value_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match="table.csv:2: column 2: the cell is empty"):
        read(tmp_path, "time,a\n10:00:00,\n10:00:01,2\n")["a"]


def test_a_missing_column_and_a_time_that_goes_back_are_named(tmp_path):
    table = read(tmp_path, "time,speed\n1,1\n0,2\n")
    with pytest.raises(InputError, match='did you mean "speed"'):
        table["sped"]
    with pytest.raises(InputError, match="table.csv:3: time goes back"):
        table.times()


numbers = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=60)
@given(st.lists(st.tuples(numbers, numbers), min_size=1, max_size=5), st.sampled_from(",;\t| "), st.booleans())
def test_any_numbers_come_back_exactly(tmp_path, rows, separator, has_header):
    lines = [("x", "y")] * has_header + [map(repr, row) for row in rows]
    assert read(tmp_path, "\n".join(map(separator.join, lines))).values.tolist() == list(map(list, rows))


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["1;2,5;x", "3;-4;", "", "# note", "5;6", "7;8;9;", "1.5;2;3", "9;y;1"]), max_size=12))
def test_a_table_is_the_same_in_chunks(tmp_path, rows):
    def outcome():
        try:
            table = read(tmp_path, "\n".join(["a;b", "1;2;", "3;4;", *rows]))
            return table.lines.tolist(), table[0].tolist(), table[1].tolist()
        except InputError as error:
            return str(error)

    with mock.patch.object(reading, "CHUNK", 12):
        in_chunks = outcome()
    assert in_chunks == outcome()


def test_every_column_of_a_wide_table_has_its_name(tmp_path):
    names = [f"a_component_with_a_long_name.and_its_variable[{i}]" for i in range(3000)]
    table = read(tmp_path, ",".join(names) + "\n" + ",".join(f"{i}e-0" for i in range(3000)))
    assert [table[name][0] for name in names] == list(range(3000))


@settings(max_examples=200)
@given(st.text('01.,;\t "\n\r-e#x:[]s', max_size=30))
def test_any_text_gives_a_table_or_a_message(tmp_path, text):
    try:
        assert np.isfinite(read(tmp_path, text).values).all()
    except InputError as error:
        assert "table.csv" in str(error)


@pytest.mark.parametrize("name", ["temp_C", "OilTempF", "T_c"])
def test_a_letter_that_may_be_a_scale_of_temperature_is_asked_about(tmp_path, name):
    (tmp_path / "log.csv").write_text(f"time,{name},oil_celsius\n0,20,20\n")
    table = read_table(tmp_path / "log.csv")
    with pytest.raises(InputError, match="its name may mean deg"):
        table.in_unit(name, "K")
    assert table.in_unit("oil_celsius", "K") == pytest.approx(293.15)

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmusmith import InputError, read_table, tables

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
        ("t,a\n0,1\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError) as caught:
        assert read(tmp_path, text).values.size
    assert cause in str(caught.value)


def test_a_column_of_labels_is_refused_only_when_it_is_asked_for(tmp_path):
    table = read(tmp_path, "time,a,b\n10:00:01,1,2\n10:00:02,3,4\n")
    assert list(table["b"]) == [2, 4]
    with pytest.raises(InputError, match='table.csv:2: column 1: "10:00:01" is not a number'):
        table.times()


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

    with mock.patch.object(tables, "CHUNK", 12):
        in_chunks = outcome()
    assert in_chunks == outcome()


def test_every_column_of_a_wide_table_has_its_name(tmp_path):
    names = [f"a_component_with_a_long_name.and_its_variable[{i}]" for i in range(3000)]
    table = read(tmp_path, ",".join(names) + "\n" + ",".join(f"{i}e-0" for i in range(3000)))
    assert [table[name][0] for name in names] == list(range(3000))


@settings(max_examples=200)
@given(st.text('01.,;\t "\n\r-e#x', max_size=30))
def test_any_text_gives_a_table_or_a_message(tmp_path, text):
    try:
        assert np.isfinite(read(tmp_path, text).values).all()
    except InputError as error:
        assert "table.csv" in str(error)

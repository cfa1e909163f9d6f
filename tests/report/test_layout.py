import re

import pytest

from tests.cli.commands import LIST_FAULTS, TAGGER, TF1_LOOP, make, node, placeholder, run, scratch  # noqa: F401
from tfshape.report.layout import cells, wrapped

SHAPE = re.compile(r"\w+\[[^\]]*\]")


def table(*arguments, columns="", status=0):
    return run("infer", *arguments, "--all", env={"COLUMNS": str(columns)}, status=status).stdout


def test_a_shape_moves_to_the_next_line_whole():
    assert wrapped("an item of [batch, 3] here", 16) == ["an item of", "[batch, 3] here"]


def test_a_shape_longer_than_a_line_continues_after_a_dim():
    assert wrapped("f[(a + 31)//32, max(b, 1), 3]", 20) == ["f[(a + 31)//32,", "max(b, 1), 3]"]


@pytest.mark.parametrize("columns", [60, 80, 100, 120, 200])
@pytest.mark.parametrize(("model", "status"), [(TAGGER, 0), (TF1_LOOP, 0), (LIST_FAULTS, 1)])
def test_every_line_fits_and_no_shape_is_cut(model, status, columns):
    fitted = table(model, columns=columns, status=status)
    assert max(map(len, fitted.splitlines())) <= columns
    assert SHAPE.findall(fitted) == SHAPE.findall(table(model, status=status))


@pytest.mark.parametrize("columns", [1, 20, 80])
def test_a_very_long_shape_keeps_all_its_dims(columns):
    make({"g.pbtxt": placeholder("x", *[-1] * 40)})
    whole = f"float32[{','.join(f'x_{axis}' for axis in range(40))}]"
    assert "".join(table("g.pbtxt", columns=columns).split()).count(whole) == 3  # in, out and its row


@pytest.mark.parametrize("columns", ["", 50])
def test_wide_characters_keep_the_columns_straight(columns):
    make({"g.pbtxt": placeholder("x", 3) + node("卷积层" * 8, "Neg", "x")})
    rows = [line for line in table("g.pbtxt", columns=columns).partition("Output")[2].splitlines() if "[3]" in line]
    assert len(rows) == 2 and cells(rows[0]) == cells(rows[1]) <= (columns or 100)


@pytest.mark.parametrize("columns", [60, 80, 100, 120])
def test_wrapped_handle_data_keeps_one_column(columns):
    lines = table(TAGGER, columns=columns).splitlines()
    starts = {found.start(1) for line in lines if (found := re.search(r"  (list\[|variable of|declared )", line))}
    assert len(starts) == 1

"""Cells, keys and sizes that once were misread or ended in a traceback."""

import gzip
from datetime import timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest

from driftbandit.errors import InputError
from driftbandit.scenarios.table import read_scenario
from driftbandit.tables import read_table, workspace


def parse(text, decimal=None):
    return read_table({"x": [text]}, decimal=decimal).numbers("x")[0]


@pytest.fixture
def table(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "₹10.5",
        "10,5 ₽",
        "₩10.5",
        "R$ 10,50",
        "US$10.50",
        "10.50 CHF",
        "EUR10.5",
        "Rs. 10.5",
        "10,5 zł",
        "10,50 kr.",
        "\u200f10.5 ₪",
        "₿10.5",
    ],
)
def test_currencies(text):
    assert parse(text) == 10.5


@pytest.mark.parametrize(
    "text",
    [
        "00:01:30.5",
        "1:30.5",
        "0:01:30,500",
        "0 days 00:01:30.500000",
        "90500ms",
        "90.5 s",
        "1m30.5s",
        "1 min 30.5 sec",
        "PT1M30.5S",
        "90500000 µs",
        "0.00:01:30.5",
    ],
)
def test_durations(text):
    assert parse(text) == pytest.approx(90.5)


@pytest.mark.parametrize("text", ["5M", "A1", "SKU 12", "3 apples", "kr"])
def test_text_is_no_amount(text):
    with pytest.raises(ValueError, match="is not a number"):
        parse(text)


def test_units_are_not_mixed_silently(table):
    with pytest.raises(InputError, match="'800' has no unit of time"):
        table("t,x\n1,1.8s\n2,800\n3,0\n").numbers("x")
    with pytest.raises(InputError, match=r"mixes '\$', '€'.*--where"):
        table("t,x\n1,$5\n2,€6\n").numbers("x")
    assert parse("₹1,23,456.50") == 123_456.5


def test_a_column_of_mixed_forms_gives_each_cells_value(table):
    rng = np.random.default_rng(0)
    money = {"${:.2f}": 1, "({:.2f})": -1, "-${:.2f}": -1, "${:,.2f}": 1, "{:.3f}": 1, "{:e}": 1}
    times = {"{:.3f}ms": 0.001, "{:.2f} s": 1, "0m{:.2f}s": 1, "PT{:.2f}H": 3600}
    for forms in money, times:
        values, chosen = rng.uniform(0, 2000, 300).round(2), rng.choice(list(forms), 300)
        cells = "".join(f"1\t{form}\n".format(v) for form, v in zip(chosen, values, strict=True))
        expected = values * [forms[form] for form in chosen]
        assert table("t\tx\n" + cells).numbers("x") == pytest.approx(expected)


def test_typed_durations(tmp_path):
    for cells in (
        [timedelta(seconds=1.5)],
        pd.Series([np.timedelta64(1_500_000_000, "ns")], dtype=object),
    ):
        assert read_table({"x": cells}).numbers("x").tolist() == [1.5]


@pytest.mark.parametrize("rare", [0.4, Decimal("0.4"), "0.4", np.float64(0.4)])
def test_a_rare_float_among_integers_in_an_object_column(rare):
    cells = pd.Series([1] * 5000, dtype=object)
    cells[[1237, 1238]] = rare, None
    values = read_table(pd.DataFrame({"x": cells})).numbers("x", missing=True)
    np.testing.assert_equal(values[1236:1239], [1, 0.4, np.nan])


def test_other_object_columns():
    ids = pd.Series([2**60 + 1, 2**60 + 2, None], dtype=object)
    read = read_table(
        {"id": ids, "flag": [True, None, 0.5], "c": [{"x": 1}, None, {"x": 0.5, "X": 2}]}
    )
    assert read.texts("id") == [str(2**60 + 1), str(2**60 + 2), ""]
    np.testing.assert_equal(read.numbers("flag", missing=True), [1, np.nan, 0.5])
    np.testing.assert_equal(read.numbers("c.x", missing=True), [1, np.nan, 0.5])


def test_json_keys_are_taken_as_they_are(table):
    line = '{"a": 1, "A": 2, "": 3, "n": {"k": 4, "K": 5, "": 6}, "x/y~\'\\"": 7, "*": 8, "0": 9}\n'
    read = table(line * 2, "t.jsonl")
    assert [read.numbers(column)[0] for column in read.columns] == list(range(1, 10))
    assert read.column("A", "--arm") == "A"


def test_empty_json_objects(table):
    np.testing.assert_equal(
        table('{"a": 1}\n{}\n', "t.jsonl").numbers("a", missing=True), [1, np.nan]
    )
    with pytest.raises(InputError, match="no columns"):
        table("{}\n{}\n", "t.jsonl")


def test_json_from_an_api_and_with_bad_lines(table):
    wrapped = table('{"data": [{"a": 1}, {"a": 2}], "paging": {"next": ""}}', "t.json")
    assert wrapped.numbers("a").tolist() == [1, 2]
    torn = '{"a": 1}\n[2]\n{"a": 3}\n{"a": '
    with pytest.raises(InputError, match=r"line 4.*--bad-rows skip"):
        table(torn, "t.jsonl", bad_rows="stop")
    read = table(torn, "t.jsonl", bad_rows="skip")
    assert read.numbers("a").tolist() == [1, 3]
    assert "rows 2, 4" in read.notes[0]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("day,tags,n\n1,a;b;c;d,5\n2,a;b;c;d,6\n", "n"),
        ("day,tags,n\n1,a|b|c|d,5\n2,a|b|c|d,6\n", "n"),
        ("day;name, in full;n\n1;Li, Wei;5\n2;Roy, Ann;6\n", "n"),
        ("day\ttags\tn\n1\ta,b,c,d\t5\n2\ta,b,c,d\t6\n", "n"),
        ("One, two\nThree, four\nday;n\n1;5,0\n2;6,0\n", "n"),
        ("n\n5\n6\n", "n"),
    ],
)
def test_separators_within_cells(table, text, last):
    assert table(text).numbers(last).tolist() == [5, 6]


def test_a_declared_decimal_mark(table):
    assert table("a;b\n1;1.234\n", decimal="comma").numbers("b").tolist() == [1234]
    assert table("a;b\n1;1.234\n", decimal=".").numbers("b").tolist() == [1.234]


def test_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for i, sheet in enumerate(["Summary", "Data"]):
            pd.DataFrame({"a": [i], "b": [1]}).to_excel(book, sheet_name=sheet, index=False)
    assert "not 'Data'" in read_table(tmp_path / "t.xlsx").notes[0]
    assert read_table(tmp_path / "t.xlsx", sheet="Data").numbers("a").tolist() == [1]


def test_a_wide_table_names_each_column_that_it_leaves_out(tmp_path):
    text = ",week,remark,a,b,Total\n0,2025-01-06,ok,1.5s,2s,3.5s\n1,2025-01-13,,1s,2s,3s\n"
    (tmp_path / "t.csv").write_text(text)
    scenario = read_scenario(tmp_path / "t.csv", noise=1, maximize=True)
    assert scenario.means.tolist() == [[1.5, 2], [1, 2]]
    assert all(
        f"column '{name}'" in " ".join(scenario.notes) for name in ("column 1", "remark", "Total")
    )


def test_a_long_cell_is_read_up_to_the_limit(table):
    assert table(f"a,b\n{'x' * 3_000_000},1\ny,2\n").numbers("b").tolist() == [1, 2]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_an_endless_line_is_refused(table, name):
    with pytest.raises(InputError, match="more than 8 MB, the limit"):
        table(gzip.compress(b"x" * 20_000_000, 1), name)


def test_too_many_columns(table):
    with pytest.raises(InputError, match="more than 10,000 columns"):
        table("a," * 100_000 + "\n" + "1," * 100_000)


@pytest.mark.parametrize(("name", "row"), [("t.csv", "1,2\n"), ("t.jsonl", '{"a": 1}\n')])
def test_too_many_rows_for_the_memory(table, monkeypatch, name, row):
    monkeypatch.setattr(workspace, "_memory", lambda limit: 2**32)
    monkeypatch.setattr(workspace, "BYTES_A_ROW", 2**32 // 1000)
    with pytest.raises(InputError, match=r"4.3 GB of memory, the limit is 1,000 rows"):
        table(row * 1001, name)


def test_the_durations_in_a_parquet_file_from_pandas_are_seconds(tmp_path):
    kinds = '{"columns": [{"name": "wait", "numpy_type": "timedelta64[ns]"}]}'
    duckdb.sql(
        f"""COPY (SELECT 1500000000::BIGINT AS wait, 7 AS n) TO '{tmp_path / "a.parquet"}'
        (KV_METADATA {{pandas: '{kinds}'}})"""
    )
    table = read_table(tmp_path / "a.parquet")
    assert (table.numbers("wait")[0], table.numbers("n")[0], table.units["wait"]) == (1.5, 7, "s")


@pytest.mark.parametrize(
    "cells",
    [
        "20240101|20240401",
        "45292|45383",
        "1704067200000|1711929600000",
        "2024-W01|2024W14",
        "2024-Q1|Q2 2024",
        "1 Jan 2024 - 31 Mar 2024|1 Apr 2024 - 30 Jun 2024",
        "2024-01-01 01:00 Europe/Berlin|2024-04-01 02:00 Europe/Berlin",
    ],
)
def test_spellings_of_new_year_and_the_first_of_april(table, cells):
    rows = "".join(f"{cell},1\n" for cell in cells.split("|"))
    times = table(f"date,x\n{rows}").times("date")
    assert (times.calendar, times.values.tolist()) == (True, [1704067200, 1711929600])


def test_numbers_that_only_look_like_dates_are_counts(table):
    times = table("date,x\n20240101,1\n20240199,1\n").times("date")
    assert (times.calendar, times.values.tolist()) == (False, [20240101, 20240199])


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([0, 0.5, np.nan], dtype=pd.SparseDtype(float, 0)),
        pd.Series([0, 0.5, np.nan], dtype="category"),
        pd.Series([0, 0.5, None], dtype="Float64"),
    ],
)
def test_pandas_own_types_keep_their_numbers(cells):
    np.testing.assert_equal(read_table({"x": cells}).numbers("x", missing=True), [0, 0.5, np.nan])


def test_a_column_of_missing_and_true_flags():
    flags = read_table({"x": [True, None, False]}).numbers("x", missing=True)
    np.testing.assert_equal(flags, [1, np.nan, 0])


def test_a_parquet_file_with_nested_columns_and_an_index_of_dates(tmp_path):
    query = "SELECT {'hour': 9, 'os': 'ios'} AS context, DATE '2024-01-01' AS __index_level_0__"
    duckdb.sql(query).write_parquet(str(tmp_path / "t.parquet"))
    read = read_table(tmp_path / "t.parquet")
    assert (read.numbers("context.hour").tolist(), read.texts("context.os")) == ([9], ["ios"])
    assert read.times("index").values.tolist() == [1704067200]

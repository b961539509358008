import gzip
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from driftbandit.errors import InputError
from driftbandit.tables import read_table
from driftbandit.tables.features import read_features

CLEAN = "day,name,count,rate\n2024-01-30,red,1200,0.5\n2024-01-31,blué,30,0.125\n"
EUROPEAN = "day;name;count;rate\n30.01.2024;red;1.200;0,5\n31.01.2024;blué;30;0,125\n"


@pytest.fixture
def table(tmp_path):
    def read(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


def stamp(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def assert_clean(table):
    assert table.columns == ["day", "name", "count", "rate"]
    assert table.times("day").values.tolist() == [stamp(2024, 1, 30), stamp(2024, 1, 31)]
    assert table.texts("name") == ["red", "blué"]
    assert table.numbers("count", whole=True).tolist() == [1200, 30]
    assert table.numbers("rate").tolist() == [0.5, 0.125]


SAVED = {
    "european": EUROPEAN,
    "tabs-and-mark": "\ufeff" + CLEAN.replace(",", "\t"),
    "line-ends": CLEAN.replace("\n", "\r\n").replace("0.5\r\n", "0.5\r"),
    "titles": "Rates, by day\nExported;today\n\n" + EUROPEAN,
    "padded-title": "Report,,,\n,,,\n" + CLEAN + ",,,\n",
    "blank-rows": CLEAN.replace("\n", "\n\n  \n"),
    "total-and-footer": CLEAN + "Total,,1230,0.625\n\nSource: shop\n",
    "spaces": CLEAN.replace(",", " , "),
    "margins": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "typed": CLEAN.replace("1200", '"1,200"').replace("0.5", "50 %").replace("é", "e\u0301"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(table, form):
    assert_clean(table(SAVED[form], "it's [a] file*.CSV"))


def test_other_formats(table, tmp_path):
    frame = pd.DataFrame({"name": ["red", "blué"], "count": [1200, 30], "rate": [0.5, 0.125]})
    frame.index = pd.DatetimeIndex(["2024-01-30", "2024-01-31"], name="day")
    assert_clean(read_table(frame))
    frame = frame.reset_index()
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(read_table(tmp_path / "t.xlsx"))
    lines = frame.to_json(orient="records", lines=True, date_format="iso")
    assert_clean(table(gzip.compress(lines.encode(), mtime=0), "t.jsonl.gz"))


def test_json_keeps_nested_and_late_keys_and_does_not_guess_dates(table):
    read = table('{"d": "01-02-2024", "c": {"x": 1}}\n{"d": "02-02-2024", "y": true}\n', "t.jsonl")
    assert read.columns == ["d", "c.x", "y"]
    np.testing.assert_equal(read.numbers("y", missing=True), [np.nan, 1])
    with pytest.raises(InputError, match="day or the month first"):
        read.times("d")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3\n4,5\n", "row 4: fewer cells"),
        ("a,b\n1,2,3\n4,5\n", "row 2: more cells"),
        ("a,b\n1,2,3\n", "row 2: more cells"),
        ('a,b\n1,"2\n3,4\n', "row 2: a quotation mark"),
        ("Title\n\na,b\n1,2\n\n3,x\n", "row 6, column 'b': 'x' is not a number"),
        ("a,b\n1,inf\n", "row 2, column 'b': 'inf' is not a finite"),
        ("a,b\n1,\n2,3\n", "row 2, column 'b': the cell has no value"),
        ("a;b\n1;1.234\n", "decimal mark or a thousands separator"),
        ("a,b\n", "no rows"),
        ("\n", "is empty"),
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
        (b"PK\x03\x04 and no more", "cannot be read"),
    ],
)
def test_a_fault_names_its_place(table, content, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        table(content).numbers("b")


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1\u00a0234,5", None, 1234.5),
        ("(12.5)", "", -12.5),
        ("−3", "", -3),
        ("3-", "", -3),
        ("$1,200.50", "", 1200.5),
        ("12,5 %", None, 0.125),
        ("Yes", "", 1),
        ("FALSE", "", 0),
    ],
)
def test_numbers(text, mark, value):
    assert read_table({"x": [text]}, decimal=mark or None).numbers("x")[0] == value


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "2024-01-31 14:05:09",
            "2024-01-31T16:05:09+02:00",
            "2024-01-31T14:05:09.000Z",
            "2024/01/31 14:05:09",
            "1/31/2024 2:05:09 PM",
            "31 Jan 2024 09:05:09 EST",
            "2024-01-31 19:35:09 +05:30",
            "2024-01-31 15:05:09 Europe/Paris",
            "Wed Jan 31 2024 15:05:09 GMT+0100 (Central European Time)",
        ],
        ["1706709909"],
        ["1706709909000"],
        ["45322.586909722"],
    ],
)
def test_times(table, spellings):
    times = table("date,x\n" + "".join(f"{text},1\n" for text in spellings)).times("date")
    assert times.calendar
    assert times.values.tolist() == [stamp(2024, 1, 31, 14, 5, 9)] * len(spellings)


def test_day_and_month(table):
    unclear = table("date,x\n01/02/2024,1\n03/02/2024,1\n")
    with pytest.raises(InputError, match=r"row 2.*01/02/2024.*--day-first"):
        unclear.times("date")
    assert unclear.times("date", day_first=True).values[0] == stamp(2024, 2, 1)
    assert unclear.times("date", day_first=False).values[0] == stamp(2024, 1, 2)
    with pytest.raises(InputError, match=r"row 3.*with the day first"):
        table("date,x\n13/02/2024,1\n02/13/2024,1\n").times("date")


def test_round_numbers_are_not_dates(table):
    assert not table("round,x\n45000,1\n45001,1\n").times("round").calendar


def test_features_are_scaled_despite_one_huge_value():
    frame = {"size": [*range(999), 1e30], "colour": ["red", "blue"] * 500}
    features = read_features(read_table(frame), ["size", "colour"])
    assert features[0, [0, 2, 3]].tolist() == [1, 0, 1]
    assert features[:-1, 1].std() == pytest.approx(1, abs=0.05)
    assert features[-1, 1] == 5


def test_reading_a_file_does_not_import_pandas(tmp_path):
    (tmp_path / "t.csv").write_text("day;a;b\n2024-01-30;0,5;20%\n")
    code = (
        "import sys, driftbandit as db; db.read_scenario('t.csv');"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "text", ['{"a": 1}\n\n{"a": 2\n{"a": 3}\n', '[\n{"a": 1},\n{"a" 2}\n]'], ids=["lines", "array"]
)
def test_malformed_json_is_refused_at_its_line(tmp_path, text):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(InputError, match=r"log.json, line 3, character \d is not JSON"):
        read_table(tmp_path / "log.json")


@pytest.mark.parametrize("zone", ["", "Z", "+00:00"])
def test_timestamps_are_read_alike_with_and_without_the_parser(zone):
    micros = np.random.default_rng(0).integers(0, 2 * 10**15, 200)
    cells = [f"{moment}{zone}" for moment in micros.astype("datetime64[us]")]
    for column in cells, [*cells, f"1 Jan 2024 00:00{zone}"]:
        times = read_table({"t": column}).times("t")
        assert times.values[:200] == pytest.approx(micros / 1e6, abs=1e-6, rel=0)
        assert times.zone == "UTC" * bool(zone)

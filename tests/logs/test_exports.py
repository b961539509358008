"""Files in the shapes that ad platforms, A/B tools and latency studies export."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from driftbandit.errors import InputError
from driftbandit.logs.reading import read_log
from driftbandit.scenarios.table import read_scenario

EXPORTS = Path(__file__).parent / "exports"
DAYS = [f"2025-03-{day:02}" for day in range(3, 9)]


def read(source, **options):
    options.setdefault("maximize", not options.get("minimize"))
    return read_log(source, dict(**options), with_probabilities=True)


def means(log):
    found = np.bincount(log.chosen, log.rewards) / np.bincount(log.chosen, log.trials)
    found = found if log.cost_origin is None else log.cost_origin - found
    return pytest.approx(dict(zip(log.arms, found, strict=True)))


def daily(header, *rows):
    """The same rows on six days."""
    return "|".join([header, *(f"{day},{row}" for day in DAYS for row in rows)])


def said(found, text):
    return any(text in note for note in found.notes)


@pytest.mark.parametrize(
    ("name", "options", "decisions", "expected", "note"),
    [
        (
            "trials-ignored.csv",
            {"arm": "Ad name", "reward": "Link clicks"},
            66_000,
            {"spring": 0.01, "summer": 0.05},
            "",
        ),
        ("empty-variant.csv", {}, 6000, {"A": 0.05, "B": 0.06}, "'C', which had no traffic"),
        ("no-time.csv", {}, None, None, "order of the rows is the time"),
        ("semicolon-in-cell.csv", {"arm": "Campaign"}, 12_000, None, "'Status'"),
        ("semicolon-in-cell.csv", {"arm": "Campaign", "separator": "comma"}, 12_000, None, ""),
        ("duplicate-unused-column.csv", {}, 12_000, None, "'Objective'"),
        ("blank-day.csv", {"missing_reward": "skip"}, 11_000, None, "row 6"),
        ("blank-day.csv", {"missing_reward": 0}, 11_000, None, "row 6"),
        ("more-clicks-than-views.csv", {"bad_rows": "skip"}, 11_000, None, "row 6"),
        ("total-rows.csv", {"arm": "Campaign"}, 12_000, None, "Total: Campaigns"),
        ("fractional-conversions.csv", {}, 12_000, {"spring": 0.0125, "summer": 0.02025}, ""),
        (
            "durations.csv",
            {"arm": "provider", "reward": "latency", "minimize": True},
            None,
            {"a": 0.8, "b": 1.8},
            "in seconds",
        ),
        (
            "event-rows.csv",
            {"arm": "group", "reward": "action", "id": "id", "success": "click"},
            8,
            {"control": 0.25, "test": 0.5},
            "into 8 decisions",
        ),
    ],
)
def test_exports(name, options, decisions, expected, note):
    log = read(EXPORTS / name, **options)
    assert decisions in (None, log.decisions)
    assert expected is None or means(log) == expected
    assert not note or said(log, note)


@pytest.mark.parametrize(
    ("name", "options", "way_on"),
    [
        ("version-as-arm.jsonl", {"reward": "cost"}, "'Version' is always '1'.*--arm"),
        ("blank-day.csv", {}, "--missing-reward skip"),
        ("more-clicks-than-views.csv", {}, "row 6.*--bad-rows skip"),
        ("event-rows.csv", {"arm": "group", "reward": "action"}, "--success.*--id"),
        (
            "event-rows.csv",
            {"arm": "group", "reward": "action", "success": "buy", "id": "id"},
            "'view', 'click'",
        ),
        ("no-time.csv", {"summed": True}, "--trials"),
        ("no-time.csv", {"sheet": "A"}, "does not apply"),
    ],
)
def test_a_refusal_offers_a_way_on(name, options, way_on):
    with pytest.raises(InputError, match=way_on):
        read(EXPORTS / name, **options)


def test_compare_reads_the_same_exports():
    rupees = read_scenario(EXPORTS / "rupees.csv", noise=1)
    assert (rupees.arms, rupees.means[0, 0]) == (("north", "south", "west"), 10.5)
    empty = read_scenario(EXPORTS / "empty-variant.csv")
    assert empty.arms == ("A", "B")
    assert said(empty, "'C', which had no traffic")
    ads = read_scenario(EXPORTS / "trials-ignored.csv", arm="Ad name", reward="Link clicks")
    assert ads.means[0].tolist() == [0.01, 0.05]
    assert read_scenario(EXPORTS / "total-rows.csv", arm="Campaign").means.shape == (6, 2)
    bad = EXPORTS / "more-clicks-than-views.csv"
    assert read_scenario(bad, bad_rows="skip", fill="previous").horizon == 11_000
    with pytest.raises(InputError, match="--arm"):
        read_scenario(EXPORTS / "trials-ignored.csv", noise=1)


def test_one_arm_given_outright_gets_a_warning(saved):
    assert said(
        read(EXPORTS / "version-as-arm.jsonl", arm="Version", reward="cost"), "only one arm"
    )
    assert said(read_scenario(saved("week,a|1,0.5|2,0.4")), "only one arm")


@pytest.mark.parametrize(
    "trials",
    [
        "Impr.",
        "# of Impressions",
        "metrics.impressions",
        "Unique Visitors",
        "n_users",
        "numRequests",
        "request_count",
        "Emails sent",
        "sample size",
        "Reach",
        "n",
    ],
)
def test_trials_are_found_by_any_usual_name(saved, trials):
    log = read(
        saved(daily(f"day,variant,{trials},Goal", "a,10000,100", "b,1000,50")), reward="Goal"
    )
    assert means(log) == {"a": 0.01, "b": 0.05}


@pytest.mark.parametrize(
    ("reward", "a", "b", "expected", "summed"),
    [
        ("converted", 1, 0, (0.001, 0), False),
        ("First time buyers", 10, 5, (0.01, 0.05), False),
        ("CTR", "1.5%", "7%", (0.015, 0.07), False),
        ("conversion_rate", 0.015, 0.07, (0.015, 0.07), False),
        ("Conversions", "12.500", "20.250", (0.0125, 0.2025), False),
        ("Revenue", 2500, 50, (2.5, 0.5), True),
        ("Takings", "€25.50", "€5", (0.0255, 0.05), True),
        ("total_latency_ms", 800_000, 180_000, (800, 1800), True),
        ("avg_latency", 0.8, 0.4, (0.8, 0.4), True),
        ("Revenue/View", 4, 3, (4, 3), True),
        ("Cost / conv.", "$4", "$3", (4, 3), True),
        ("Unit cost", "$4", "$3", (4, 3), True),
        ("Conversions/Views", 0.04, 0.03, (0.04, 0.03), False),
        ("Conversions %", 4, 3, (4, 3), True),
        ("Plays at 25%", 4, 3, (0.004, 0.03), False),
    ],
)
def test_trials_are_used_whatever_the_reward_holds(saved, reward, a, b, expected, summed):
    log = read(
        saved(daily(f"day,variant,views,{reward}", f"a,1000,{a}", f"b,100,{b}")), reward=reward
    )
    assert (log.decisions, log.summed) == (6600, summed)
    assert means(log) == dict(zip("ab", expected, strict=True))


@pytest.mark.parametrize(("clicks", "ctr"), [(80, 0.8), (250, 2.5), (80, 0.008)])
def test_the_other_columns_show_whether_a_rate_is_a_percentage(saved, clicks, ctr):
    rows = f'a,"10,000",{clicks},{ctr}', f'b,"5,000",{clicks},{2 * ctr}'
    path, rates = saved(daily("day,variant,views,clicks,CTR", *rows)), [clicks / 1e4, clicks / 5e3]
    log = read(path, reward="CTR")
    assert (means(log), log.summed) == (dict(zip("ab", rates, strict=True)), False)
    assert read_scenario(path, reward="CTR").means[0] == pytest.approx(rates)


def test_a_rate_of_something_other_than_the_trials_is_asked_about(saved):
    header = "day,variant,Impr.,Clicks,Conversions,Conv. rate"
    path = saved(daily(header, "a,9000,100,10,10%", "b,1000,50,10,20%"))
    with pytest.raises(InputError, match="--trials 'Clicks'"):
        read(path, reward="Conv. rate")
    assert read(path, reward="Conv. rate", trials="Clicks").decisions == 900


def test_a_name_that_the_values_contradict_is_asked_about():
    calls = np.array([100, 900, 400, 200, 700, 300, 500, 800])
    each = np.tile([0.8, 1.8], 4) * np.linspace(0.99, 1.01, 8)
    rows = {"hour": np.arange(8) // 2, "arm": list("ab") * 4, "requests": calls}
    for name, values in ("revenue", each), ("share", each * calls):
        with pytest.raises(InputError, match="--summed or --averaged"):
            read(rows | {name: values}, reward=name)
    assert read(rows | {"revenue": each * calls}).summed
    assert read(rows | {"revenue": each}, summed=True).rewards == pytest.approx(each)


@pytest.mark.parametrize(
    ("trials", "a", "b"), [("views (000s)", 10, 1.5), ("SUM(views)", 1e4, 1500)]
)
def test_trials_in_thousands_or_from_a_query(saved, trials, a, b):
    log = read(saved(daily(f"day,variant,{trials},clicks", f"a,{a},100", f"b,{b},75")))
    assert means(log) == {"a": 0.01, "b": 0.05}


@pytest.mark.parametrize("trials", ["Impr.", "Sessions"])
@pytest.mark.parametrize("cell", ["1.2K", "812.5"])
def test_trials_that_cannot_be_read_are_not_passed_over(saved, trials, cell):
    path = saved(daily(f"day,variant,{trials},clicks", f"a,{cell},100", f"b,{cell},75"))
    for reader in read, read_scenario:
        with pytest.raises(InputError, match=f"column '{trials}'.*--trials none"):
            reader(path)


def test_counts_are_not_taken_for_arms(saved):
    with pytest.raises(InputError, match="--arm-from-file"):
        read_scenario(saved(daily("day,Impr.,Link clicks", "1000,20")), noise=1)
    header = "day,control_visitors,control_conversions,test_visitors,test_conversions"
    for reader in read, read_scenario:
        with pytest.raises(InputError, match="a row for each period and arm"):
            reader(saved(daily(header, "100,1,100,3")))
    for header, row in ("day,Traffic,Leads", "0.1,0.2"), ("day,pulls,Traffic,Leads", "90,0.1,0.2"):
        assert read_scenario(saved(daily(header, row))).arms == ("Traffic", "Leads")


@pytest.mark.parametrize("column", ["bytes_sent", "token_count", "concurrent_users"])
def test_a_requests_own_size_is_not_its_trials(column):
    rows = {"time": range(8), "arm": list("ab") * 4, column: [900, 400, 700, 300] * 2}
    assert read(rows | {"latency": [0.8, 1.8] * 4}, reward="latency").decisions == 8


def test_weeks_that_start_again_are_asked_about():
    rows = {"arm": list("ab") * 2, "reward": [0, 1] * 2}
    with pytest.raises(InputError, match="start again"):
        read(rows | {"week": [51, 52, 1, 2]})
    assert read(rows | {"week": [4, 3, 2, 1]}).chosen.tolist() == [1, 0, 1, 0]


def test_an_undated_row_is_a_total_only_if_its_rewards_add_up(saved):
    with pytest.raises(InputError, match="row 14, column 'day'"):
        read(saved(daily("day,variant,views,clicks", "a,100,1", "b,100,5") + "|,b,600,7"))


def test_events_that_were_not_joined_are_asked_about():
    options = {"arm": "group", "reward": "action", "success": "click"}
    with pytest.raises(InputError, match=r"--id 'id'.*--key 'id'.*--key none"):
        read(EXPORTS / "event-rows.csv", **options)
    assert read(EXPORTS / "event-rows.csv", key="none", **options).decisions == 11


def test_an_unknown_column_that_bounds_the_successes_is_asked_about(saved):
    path = saved(daily("day,variant,Zugriffe,Käufe", "a,10000,100", "b,1000,50"))
    with pytest.raises(InputError, match=r"--trials 'Zugriffe'.*--trials none"):
        read(path, reward="Käufe")
    assert read(path, reward="Käufe", trials="none").decisions == 12


def test_a_visitors_own_visits_are_not_trials():
    rows = {
        "time": range(6),
        "variant": list("ababab"),
        "visits": [3, 1, 4, 1, 5, 9],
        "converted": [1, 0] * 3,
    }
    log = read(rows)
    assert log.decisions == 6
    assert said(log, "--trials 'visits'")
    assert read(rows | {"visits": [30, 90, 40, 50, 80, 20]}).decisions == 6
    assert read(rows | {"n": range(100, 106)}).decisions == 6


def test_a_frequency_table(saved):
    rows = "a,0,90", "a,1,10", "b,0,40", "b,1,10"
    assert means(read(saved(daily("day,variant,converted,count", *rows)))) == {"a": 0.1, "b": 0.2}
    words = daily("day,variant,status,count", "a,error,10", "a,OK,90", "b,ok,50", "b,timeout,50")
    assert means(read(saved(words), reward="status", success="ok")) == {"a": 0.9, "b": 0.5}


def test_a_sum_is_told_from_a_mean_by_its_scatter_or_asked_about():
    calls = np.array([100, 900, 400, 200, 700, 300, 500, 800])
    each = np.tile([0.8, 1.8], 4) * np.linspace(0.99, 1.01, 8)
    rows = {"hour": np.arange(8) // 2, "arm": list("ab") * 4, "requests": calls}
    for latency in each, each * calls:
        log = read(rows | {"latency": latency}, reward="latency", minimize=True)
        assert -log.rewards / log.trials == pytest.approx(each)
    even = rows | {"requests": 100, "latency": each}
    with pytest.raises(InputError, match="--summed or --averaged"):
        read(even, reward="latency")
    assert read(even, reward="latency", summed=True).rewards == pytest.approx(each)
    assert read(even, reward="latency", averaged=True).rewards == pytest.approx(100 * each)


def test_running_totals(saved):
    rows = [
        f"{day},{arm},{100 * i},{wins * i}"
        for i, day in enumerate(DAYS, 1)
        for arm, wins in (("a", 5), ("b", 9))
    ]
    path = saved("|".join(["day,variant,visitors,conversions", *reversed(rows)]))
    for reader in read, read_scenario:
        with pytest.raises(InputError, match=r"--cumulative.*--no-cumulative"):
            reader(path)
    assert read(path, cumulative=True).trials.tolist() == [100] * 12
    assert read(path, cumulative=False).decisions == 4200
    assert read_scenario(path, cumulative=True).means[-1].tolist() == [0.09, 0.05]


AD = "Day,Campaign,Impressions,Clicks"
PLAIN = "a,1000,20", "Total Care,1000,30"


@pytest.mark.parametrize(
    "text",
    [
        daily(AD, *PLAIN, "Total,2000,50"),
        daily(AD, *PLAIN, "All campaigns,2000,50"),
        daily(AD, *PLAIN, ",2000,50"),
        daily(AD, *PLAIN, "Yhteensä,2000,50"),
        daily(AD, *PLAIN) + "|Yhteensä,,12000,300",
        daily(AD, *PLAIN) + "|,Yhteensä,12000,300",
        daily(AD, *PLAIN) + "|Summa,a,6000,120|Summa,Total Care,6000,180",
        daily(AD, *PLAIN) + "|2025-03-08,a,1000,20",
        daily(
            AD + ",Device",
            "a,600,5,ios",
            "a,400,15,web",
            "a,1000,20,Any",
            "Total Care,900,30,ios",
            "Total Care,100,0,web",
            "Total Care,1000,30,Any",
        ),
        daily(AD, *PLAIN, "Total: Account,2600,61"),
        daily(AD, *PLAIN) + "|Total: Campaigns, --,12000,300|Total: Account, --,15000,400",
        daily(AD, *PLAIN) + "| --,Total: Campaigns,12000,300",
        daily(AD, *PLAIN) + "|Total of 2 results,-,12000,300",
        daily(AD, *PLAIN) + "|Gesamt,,12000,300",
        daily(AD, *PLAIN) + "|Total,a,6000,120|Total,Total Care,6000,180|All,All,12000,300",
        daily(AD, *PLAIN) + "|,a,6000,120",
        daily(AD + "|,,12000,300", *PLAIN),
        daily("# Start date: 20250303||" + AD + "|,,12000,300,Grand total", *PLAIN),
        daily(AD, *PLAIN).replace("|2025-03-06,a", f"|{AD}|2025-03-06,a"),
    ],
)
def test_totals_are_left_out_and_arms_with_such_names_are_not(saved, text):
    log = read(saved(text), arm="Campaign")
    assert (log.decisions, means(log)) == (12_000, {"a": 0.02, "Total Care": 0.03})
    assert said(log, "Left out row")
    assert read_scenario(saved(text), arm="Campaign").means == pytest.approx(
        np.tile([0.02, 0.03], (6, 1))
    )


def test_an_arm_may_be_called_all(saved):
    assert read(saved(daily(AD, "All,1000,20", "Some,1000,30")), arm="Campaign").decisions == 12_000


def test_bad_rows_of_every_kind_are_listed_and_skipped(saved):
    good = "2025-03-03,a,1,0.5|2025-03-04,b,0,0.5"
    bad = ["soon,a,1,0.5", "2025-03-05,,1,0.5", "2025-03-05,a,x,0.5", "2025-03-05,a,inf,0.5"]
    bad += ["2025-03-05,c,1,0", "2025-03-05,a", "2025-03-05,a,1,0.5,extra"]
    path = saved("|".join(["date,arm,reward,probability", good, *bad, good, good, good]))
    log = read(path, bad_rows="skip")
    assert (log.decisions, log.arms) == (8, ("a", "b"))
    assert all(said(log, f"row {row}") for row in range(4, 9))
    assert said(log, "rows 9, 10")
    assert said(log, "'c', which had no usable row")


def test_an_ambiguous_cell_is_never_skipped(saved):
    with pytest.raises(InputError, match="--day-first"):
        read(saved("date,arm,reward|01/01/2025,a,1|01/02/2025,b,0"), bad_rows="skip")


def test_a_repeated_name_matters_only_if_used(saved):
    path = saved("t,arm,reward,reward,x,x|1,a,1,0,3,4|2,b,1,0,5,6")
    with pytest.raises(InputError, match="'reward#2'"):
        read(path)
    assert read(path, reward="reward#2").rewards.tolist() == [0, 0]
    assert read(saved("t,arm,reward,arm|1,a,1,a|2,b,1,b")).arms == ("a", "b")


@pytest.mark.parametrize(
    ("header", "early", "late"),
    [
        ("Reporting starts", "2025-03-03", "2025-03-04"),
        ("date,time", "2025-03-03,9:00 AM", "2025-03-04,09:00:00"),
        ("date,hour", "2025-03-03,23", "2025-03-04,23"),
        ("time,date", "0.25,2025-03-03", "0.93,2025-03-04"),
        ("day,sent_at", "Monday,2025-03-03 10:00", "Tuesday,2025-03-04 10:00"),
        ("year,month,day", "2024,12,31", "2025,1,1"),
    ],
)
def test_the_time_is_found_in_other_columns(saved, header, early, late):
    log = read(saved(f"{header},arm,reward|{late},b,0|{early},a,1"))
    assert log.times.calendar
    assert (log.chosen.tolist(), np.diff(log.times.values).tolist()) == ([0, 1], [86_400])


def test_zoned_times_say_their_zone(saved):
    zoned = read(saved("time,arm,reward|2025-03-03T10:00+02:00,a,1|2025-03-03 11:00 EST,b,0"))
    assert zoned.times.zone == "UTC"
    assert said(zoned, "shown in UTC")
    assert (
        read(saved("time,arm,reward|2025-03-03 10:00 AM,a,1|2025-03-03 11:00,b,0")).times.zone == ""
    )


def test_event_rows_in_any_order(saved):
    rows = (
        "9,u1,,purchase|1,u1,a,view|2,u1,a,view|8,u1,a,purchase|3,u2,b,view|4,u3,a,view|5,u3,b,view"
    )
    path = saved("t,user,variant,event|" + rows)
    options = {"reward": "event", "id": "user", "success": ["Purchase"]}
    with pytest.raises(InputError, match=r"'u3' has rows of more than one arm.*--bad-rows"):
        read(path, **options)
    log = read(path, bad_rows="skip", **options)
    assert (log.times.values.tolist(), means(log)) == ([1, 3], {"a": 1, "b": 0})
    amounts = saved("t,user,variant,revenue|1,u1,a,|2,u1,a,5|3,u1,a,7|4,u2,b,")
    assert means(read(amounts, id="user")) == {"a": 12, "b": 0}


def test_several_files_in_different_forms(saved, tmp_path):
    saved("date,variant,visitors,conversions|13/02/2025,a,100,5|13/02/2025,b,100,7", "week 1.csv")
    saved("Title||Conversions;Date;Variant;Visitors|2,5;01/03/2025;a;100", "week 2.csv")
    last = saved(
        '{"date": "2025-03-09", "variant": "b", "visitors": 100, "conversions": 1}', "z.jsonl"
    )
    log = read([tmp_path / "week*.csv", last, last])
    assert (log.decisions, means(log)) == (400, {"a": 0.0375, "b": 0.04})
    assert log.times.label(log.times.values[2], 86_400) == "2025-03-01"
    assert said(log, "Read 3 files")
    bad = saved("date,variant,visitors,conversions|2025-03-10,a,1,5", "bad.csv")
    with pytest.raises(InputError, match=r"bad.csv, row 2, column 'conversions'"):
        read([last, bad])
    with pytest.raises(InputError, match=r"short.csv has no column 'visitors'"):
        read([last, saved("date,variant,conversions|2025-03-10,a,5", "short.csv")])


def test_a_files_name_is_its_arm(saved, tmp_path):
    saved("latency|800ms|0.8 s", "gpt-4.1.csv")
    saved("latency|1.8s|00:00:01.8", "other.csv")
    log = read(str(tmp_path / "*.csv"), reward="latency", minimize=True)
    assert (means(log), log.unit) == ({"gpt-4.1": 0.8, "other": 1.8}, "s")
    assert log.chosen.tolist() == [0, 1, 0, 1]
    paths = [
        saved(daily("day,version,n,wins", f"x,10,{w}"), f"{arm}/log.csv")
        for w, arm in enumerate("ab")
    ]
    assert means(read(paths, arm_from_file=True)) == {"a": 0, "b": 0.1}
    assert read_scenario(paths, arm_from_file=True).arms == ("a", "b")


def test_google_ads_unicode_text(saved):
    text = 'Campaign report|"March 3, 2025 - March 8, 2025"|' + daily(
        "Day,Campaign,Impr.,Clicks", "a,1'000,20", "b,0, --", "c,10,1"
    ).replace(",", "\t").replace("'", ",")
    path = saved(text, encoding="utf-16")
    with pytest.raises(InputError, match="--encoding: utf-16"):
        read(path, arm="Campaign")
    assert means(read(path, arm="Campaign", encoding="utf-16")) == {"a": 0.02, "c": 0.1}


def test_the_columns_of_a_bandits_export_are_never_guessed():
    frame = pd.DataFrame(
        {"id": ["x", "y"], "time": [1, 2], "arm": ["a", "b"], "probability": 0.5, "reward": [1, 0]}
        | {"impressions": [50, 70], "cost": [1, 2], "timestamp": [9, 8], "reward_time": 3}
        | {"key": ["u", None], "segment": ["eu", None], "position": [None, 2], "visit": 1}
        | {"holdout": [True, False], "available": ['["a"]', None], "metric.cost": [0.25, None]}
    )
    log = read(frame)
    assert (log.decisions, log.columns["time"]) == (2, "time")
    assert log.columns["context"] == "impressions, cost, timestamp"
    assert [log.segment_names[code] for code in log.segments] == ["eu", ""]
    assert (log.keys.tolist(), log.positions.tolist()) == ([0, -1], [1, 2])
    assert log.arm_sets[log.available].tolist() == [[True, False], [True, True]]
    assert read(frame, reward="cost").rewards.tolist() == [0.25]
    older = read(frame[["id", "time", "arm", "probability", "reward", "position"]])
    assert (older.positions, older.columns["context"]) == (None, "position")


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("date,variant,successes,failures", "100,9900", "50,950"),
        ("date,variant,converted,not_converted", "100,9900", "50,950"),
        ("date,variant,total,converted", "10000,100", "1000,50"),
        ("date,variant,Impression,Clicks", "10000,100", "1000,50"),
        ("Dimension,Dimension,Metric,Metric|date,variant,views,clicks", "10000,100", "1000,50"),
    ],
)
def test_trials_under_other_names(saved, header, first, second):
    log = read(saved(daily(header, f"a,{first}", f"b,{second}")))
    assert (log.decisions, {"a": 0.01, "b": 0.05}) == (66_000, means(log))


def test_a_scenario_adds_failures_to_successes(saved):
    path = saved(daily("date,variant,successes,failures", "a,100,9900", "b,50,950"))
    assert read_scenario(path).means[0] == pytest.approx([0.01, 0.05])


@pytest.mark.parametrize("time", [None, "none"])
def test_unknown_trials_are_not_passed_over_in_rows_split_by_device(saved, time):
    rows = "a,phone,9000,90", "a,desk,1000,10", "b,phone,900,45", "b,desk,100,5"
    path = saved(daily("Dzień,Reklama,Urządzenie,Wyświetlenia,Kliknięcia", *rows))
    with pytest.raises(InputError, match="--trials 'Wyświetlenia'"):
        read(path, arm="Reklama", reward="Kliknięcia", time=time)


def test_a_row_for_each_user_is_one_decision_however_many_pages_they_saw(saved):
    rows = (f"{i},{DAYS[i % 3]},{'ab'[i % 2]},{30 + i},{i % 2}" for i in range(60))
    log = read(saved("|".join(["user_id,date,group,page_views,converted", *rows])))
    assert (log.decisions, {"a": 0, "b": 1}) == (60, means(log))
    assert not said(log, "--key")


@pytest.mark.parametrize(
    ("header", "cells", "start"),
    [
        ("week", "2025-03-03 - 2025-03-09", "2025-03-03 00:00:00"),
        ("week", "2025-03-03/2025-03-09", "2025-03-03 00:00:00"),
        ("week", "17/03/2025 to 23/03/2025", "2025-03-17 00:00:00"),
        ("time", "03/Mar/2025:10:20:30 +0200", "2025-03-03 10:20:30"),
        ("Day,Time of day (account)", "2025-03-03,09:00:00 - 09:59:59", "2025-03-03 09:00:00"),
    ],
)
def test_ranges_of_time_count_from_their_start(saved, header, cells, start):
    times = read(saved(f"{header},arm,reward|{cells},a,1|{cells},b,0")).times
    assert times.label(times.values[0]) == start


def test_a_range_of_days_is_not_read_as_another_year(saved):
    with pytest.raises(InputError, match="not one date in 2025"):
        read(saved("week,arm,reward|Mar 3-9 2025,a,1|Mar 3-9 2025,b,0"))


def test_latencies_that_would_be_ranked_wrongly_are_not_taken_in_silence(saved):
    path = saved(daily("date,arm,rtt", "a,20", "b,30", "b,-1"))
    with pytest.raises(InputError, match=r"'-1' seems to mark a failure.*--missing-reward"):
        read(path, reward="rtt", minimize=True)
    assert means(read(path, reward="rtt", minimize=True, missing_reward=970)) == {"a": 20, "b": 500}
    with pytest.raises(InputError, match="costs are -1"):
        db.from_trace([[20, 30], [20, -1]], minimize=True)
    assert db.from_trace([[0, -1], [-1, -1]], minimize=True).n_arms == 2


@pytest.mark.parametrize("row", ['a,"120,000","1,200"', "a,120.000,1.200"])
def test_the_trials_show_which_mark_groups_thousands(saved, row):
    path = saved(daily("date,variant,impressions,clicks", row, "b,500,25"))
    assert means(read(path)) == {"a": 0.01, "b": 0.05}
    assert read_scenario(path).means[0] == pytest.approx([0.01, 0.05])

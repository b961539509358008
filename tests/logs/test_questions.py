"""Where two readings of a file differ, the reader asks. Where the data settles it, it acts."""

import numpy as np
import pandas as pd
import pytest

import driftbandit as db
from driftbandit.errors import InputError
from driftbandit.tables import read_table
from tests.logs.test_exports import daily, means, read, said

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("arm_of_purchase", ["", "A"])
def test_a_purchase_before_the_exposure_does_not_count(saved, arm_of_purchase):
    rows = f"1,u1,{arm_of_purchase},purchase|2,u1,A,view|2,u2,B,view|2,u2,,purchase|3,u9,,purchase"
    log = read(
        saved("time,user,variant,event|" + rows), reward="event", id="user", success="purchase"
    )
    assert means(log) == {"A": 0, "B": 1}
    assert said(log, "before their exposure (1 with a reward)")
    assert said(log, "row 6, whose 'user' was never shown an arm")


@pytest.mark.parametrize(
    ("names", "values"), [("metric_name", "metric_value"), ("KPI", "reward"), ("Größe", "value")]
)
def test_several_metrics_in_one_column(saved, names, values):
    rows = "old,duration,4", "old,bytes,900", "new,duration,8", "new,bytes,500"
    path = saved(daily(f"date,arm,{names},{values}", *rows))
    with pytest.raises(InputError, match=f"several metrics.*--where '?{names}=duration"):
        read(path, reward=values)
    for where in {names: "Duration"}, [f"{names}=duration"], f"{names}=duration":
        assert means(read(path, reward=values, where=where)) == {"old": 4, "new": 8}
    assert read(path, reward=values, where={names: ["bytes", "duration"]}).decisions == 24
    table = db.read_scenario(path, reward=values, where={names: "bytes"}, noise=1)
    assert table.means[0].tolist() == [900, 500]


def test_a_column_that_only_describes_the_rows_is_no_metric(saved):
    rows = "a,fr,4", "a,de,5", "b,fr,8", "b,de,7"
    assert read(saved(daily("date,arm,country,value", *rows)), reward="value").decisions == 24


@pytest.mark.parametrize(
    ("where", "message"),
    [("os=mac", "no row has 'mac'.*'ios'"), ("x=1", "no column 'x'"), ("os", "COLUMN=VALUE")],
)
def test_a_condition_that_cannot_hold_is_refused(saved, where, message):
    with pytest.raises(InputError, match=message):
        read(saved("arm,os,reward|a,ios,1"), where=where)


def test_a_fault_keeps_its_row_number_among_selected_rows(saved):
    path = saved("arm,os,reward|a,it's,1|a,web,x|b,it's,0|b,it's,?!")
    with pytest.raises(InputError, match="row 5, column 'reward'"):
        read(path, where="os=it's")


@pytest.mark.parametrize("name", ["Aggregated", "Kaikki", ""])
@pytest.mark.parametrize(("reward", "total"), [("Average Response Time", 140), ("95%", 190)])
def test_a_total_of_means_is_known_by_its_sums(saved, name, reward, total):
    text = f"Type,Name,Request Count,{reward}|GET,/a,600,100|GET,/b,400,200|,{name},1000,{total}"
    log = read(saved(text), arm="Name", reward=reward, minimize=True)
    assert (log.decisions, means(log)) == (1000, {"/a": 100, "/b": 200})


def test_subtotals_are_left_out(saved):
    rows = "a,100,1|b,200,4|Brand Total,300,5|c,100,3|d,50,2|Generic Total,150,5|Grand Total,450,10"
    assert read(saved("variant,views,clicks|" + rows)).arms == tuple("abcd")


def test_an_arm_with_half_of_the_traffic_is_no_total(saved):
    rows = "control,1000,50", "b,500,25", "c,500,26"
    assert len(read(saved(daily("date,variant,views,clicks", *rows))).arms) == 3


def test_two_columns_of_trials(saved):
    path = saved(daily("date,variant,visitors,sessions,conversions", "a,100,300,5", "b,100,120,4"))
    for reader in read, db.read_scenario:
        with pytest.raises(InputError, match="--trials 'visitors' or --trials 'sessions'"):
            reader(path)
    ads = daily(
        "date,variant,Reach,Impressions,Frequency,Video views,clicks",
        "a,8,10,1.25,3,1",
        "b,9,10,1.1,2,2",
    )
    assert read(saved(ads)).columns["trials"] == "Impressions"


def test_running_totals_that_are_split_by_device_or_stand_still():
    days = np.repeat(np.arange(1, 9), 4)
    steps = np.minimum(days, 6) * np.tile([1, 3, 1, 2], 8)
    rows = {"day": days, "arm": list("aabb") * 8, "device": ["ios", "web"] * 16}
    rows |= {"visitors": 100 * steps, "conversions": steps * np.tile([5, 5, 9, 9], 8)}
    with pytest.raises(InputError, match="--cumulative"):
        read(rows)
    log = read(rows, cumulative=True)
    assert (log.decisions, means(log)) == (4200, {"a": 0.05, "b": 0.09})


def test_growing_traffic_is_not_asked_about_if_the_successes_fall_too():
    visitors = np.repeat(np.arange(1000, 1300, 10), 2)
    conversions = np.random.default_rng(0).binomial(visitors, 0.05)
    rows = {"day": np.arange(60) // 2, "arm": list("ab") * 30, "visitors": visitors}
    assert read(rows | {"conversions": conversions}).decisions == visitors.sum()


def bursts(seed, column):
    """A steady world. Each user comes many times in a row, and has a rate of their own."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(300), rng.geometric(1 / 20, 300))
    rewards = rng.random(len(users)) < rng.beta(0.5, 2, 300)[users]
    return {"round": range(len(users)), column: users, "arm": users % 2, "reward": rewards}


def test_a_returning_user_is_one_unit():
    found = [db.diagnose(bursts(seed, "user_id")) for seed in range(10)]
    assert sum(each.drifts for each in found) <= 2  # three have a chance of 1%
    assert found[0].columns["key"] == "user_id"
    assert db.diagnose(bursts(0, "user_id"), key="none").drifts


def test_another_id_is_asked_about_if_its_rows_are_alike():
    rows = bursts(0, "household_id")
    with pytest.raises(InputError, match="--key 'household_id'"):
        read(rows)
    shuffled = np.random.default_rng(0).permutation(rows["household_id"])
    assert read(rows | {"household_id": shuffled}).keys is None


def test_ids_may_start_again_in_each_file(saved):
    paths = [saved("id,reward|1,0|2,1", f"{arm}.csv") for arm in "ab"]
    assert read(paths).decisions == 4


@pytest.mark.parametrize(
    "name", ["latency", "Response Time", "elapsed_ms", "cost", "CPC", "error_rate", "Time on page"]
)
def test_a_cost_or_a_time_needs_a_direction(name):
    rows = {"day": [1, 1, 2, 2], "arm": list("abab"), name: [0.2, 0.3] * 2}
    for reader in db.diagnose, db.read_scenario, db.from_trace, db.scenario:
        with pytest.raises(InputError, match=r"--minimize.*--maximize"):
            reader(rows, reward=name)
        with pytest.raises(InputError, match="only one of"):
            reader(rows, reward=name, minimize=True, maximize=True)
    for reader in db.read_scenario, db.from_trace, db.scenario:
        assert reader(rows, reward=name, maximize=True).means[0].tolist() == [0.2, 0.3]
        assert reader(rows, reward=name, minimize=True).means[0].tolist() == [-0.2, -0.3]
    assert db.diagnose(rows, reward=name, maximize=True).best_arm == "b"


@pytest.mark.parametrize("name", ["on_time", "First time buyers", "revenue per cost", "lifetime"])
def test_other_rewards_need_none(name):
    assert db.diagnose({"arm": ["a", "b"], name: [0, 1]}, reward=name).best_arm == "b"


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Paris", "America/New_York", "Asia/Kolkata"])
def test_a_change_is_dated_in_the_files_own_zone(tmp_path, zone):
    days = pd.date_range("2026-03-01", periods=40, tz=zone).repeat(2)  # summer time begins
    rows = pd.DataFrame({"date": days, "arm": list("ab") * 40, "visitors": 5000})
    rows["conversions"] = np.where((rows["arm"] == "a") & (rows.index < 66), 500, 250)
    rows.to_csv(tmp_path / "log.csv", index=False)
    for source in rows, tmp_path / "log.csv":
        assert [change.time for change in db.diagnose(source).changes] == ["2026-04-03"]
        assert read_table(source).times("date").values[-1] == days[-1].timestamp()


def test_unusual_dates_take_a_format(saved):
    path = saved("when,arm,reward|03_2025_04,a,1|03_2025_05,b,0")
    with pytest.raises(InputError, match="--time-format"):
        read(path)
    times = read(path, time_format="%m_%Y_%d").times
    assert times.label(times.values[1], 86_400) == "2025-03-05"


def test_the_period_is_the_column_of_dates_wherever_it_stands(saved):
    rows = (f"{c},{ad},1000,10,2026-03-0{day}" for day in (2, 1) for c in "xy" for ad in "ab")
    path = saved("|".join(["campaign_name,ad_name,impressions,clicks,date_start", *rows]))
    scenario = db.read_scenario(path, arm="ad_name")
    assert (scenario.labels, scenario.horizon) == (("2026-03-01", "2026-03-02"), 8000)


@pytest.mark.parametrize(
    "rows", ["n,on,9000,41|s,off,12000,400", "n,on,4000,1|n,off,5000,40|s,on,12000,400"]
)
def test_a_summary_is_one_period(saved, rows):
    path = saved("Campaign,Status,Impr.,Conversions|" + rows)
    found, scenario = db.diagnose(path, arm="Campaign"), db.read_scenario(path, arm="Campaign")
    assert (found.too_thin, found.detectable, scenario.pulls.tolist()) == (True, 0, [21_000])
    assert "cannot show a change" in found.verdict


def test_one_row_an_arm_shows_no_change_whatever_its_date(saved):
    rows = "2025-03-01,n,900000,4100|2025-03-04,s,1200000,4000|2025-03-09,e,800000,1300"
    assert db.diagnose(saved("Start,variant,Impr.,Conversions|" + rows)).too_thin


def test_files_that_share_a_few_times(saved):
    paths = [
        saved(
            "timestamp,latency|" + "|".join(f"{18 * 10**8 + i // 2},{low + i}" for i in range(6)),
            name,
        )
        for name, low in (("eu.csv", 100), ("us.csv", 140))
    ]
    found = db.diagnose(paths, arm_from_file=True, reward="latency", minimize=True)
    assert found.units.shown(found.bins.rates).tolist() == [102.5, 142.5]


def test_a_hidden_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for i, sheet in enumerate(["Old", "Data"]):
            pd.DataFrame({"a": [i], "b": [1]}).to_excel(book, sheet_name=sheet, index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert read_table(tmp_path / "t.xlsx").numbers("a").tolist() == [1]
    assert read_table(tmp_path / "t.xlsx", sheet="Old").numbers("a").tolist() == [0]


@pytest.mark.parametrize(
    "text",
    [
        "1:2:0.4 | a c\n3:0.5:0.2 | b d\n4:1.2:0.5 | a b c\n",
        "shared |User u=Tom t=am\n0:-1:0.5 |Action a=news\n|Action a=food\n\n" * 3,
        '10.0.0.1 - - [10/Oct/2025:13:55:36 -0700] "GET /a HTTP/1.1" 200 23\n' * 3,
        '::1 - - [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 2 "-" "X (K, l; m)"\n' * 3,
        "level=info arm=a reward=1\nlevel=info arm=b reward=0\n",
        "Dear all\nThe test went well\nRegards\n",
    ],
)
def test_other_kinds_of_text_are_called_so(tmp_path, text):
    (tmp_path / "log.txt").write_text(text)
    with pytest.raises(InputError, match="is not a table"):
        read(tmp_path / "log.txt")


def test_a_column_is_read_alike_whichever_came_before(saved):
    path = saved('a,b|"1,200",1.500|"2,400",2.250')
    first, second = read_table(path), read_table(path)
    assert first.numbers("a", whole=True).tolist() == [1200, 2400]
    assert first.numbers("b").tolist() == second.numbers("b").tolist() == [1.5, 2.25]


def test_running_totals_without_trials():
    rows = {"day": np.arange(12) // 2, "arm": list("ab") * 6}
    rows["revenue"] = (1 + np.arange(12) // 2) * np.tile([50, 70], 6)
    with pytest.raises(InputError, match="--cumulative"):
        read(rows)
    assert means(read(rows, cumulative=True)) == {"a": 50, "b": 70}


def test_without_trials_a_total_needs_a_name_like_one(saved):
    assert read(saved("arm,revenue|All arms,30|a,10|b,20")).arms == ("a", "b")
    assert read(saved("arm,revenue|c,30|a,10|b,20")).arms == ("a", "b", "c")
    assert (
        len(db.read_scenario(saved("day,a,b|Mon,0.1,0.2|Tue,0.3,0.4|Average,0.2,0.3")).means) == 2
    )


def test_a_table_with_bars_and_an_index_is_a_table(tmp_path):
    (tmp_path / "log.csv").write_text("|arm|reward\n0|a|1\n1|b|0\n")
    assert means(read(tmp_path / "log.csv")) == {"a": 1, "b": 0}


def test_the_chosen_metric_and_a_bare_statistic_need_a_direction(saved):
    path = saved(daily("date,arm,metric,value", "a,req_duration,4", "b,req_duration,8"))
    with pytest.raises(InputError, match=r"'req_duration' looks like a cost"):
        db.diagnose(path, reward="value", where="metric=req_duration")
    path = saved("Label,# Samples,90% Line|Home,600,150|Search,400,300")
    with pytest.raises(InputError, match="--minimize"):
        db.diagnose(path, arm="Label", reward="90% Line")


def test_arms_in_different_units(saved):
    path = saved(daily("date,arm,real_time,time_unit", "x,900,ns", "y,5,ms"))
    with pytest.raises(InputError, match=r"several units.*--where time_unit=ns"):
        read(path, reward="real_time", minimize=True)


def test_a_users_events_are_not_taken_for_decisions(saved):
    path = saved("user_id,arm,event_name,revenue|1,a,view,0|1,a,purchase,10|2,b,view,0")
    with pytest.raises(InputError, match="--id 'user_id'"):
        read(path)
    assert means(read(path, id="user_id")) == {"a": 10, "b": 0}


def test_counts_of_events_are_not_taken_for_events(saved):
    path = saved(
        daily("date,arm,event,event_count", "a,view,90", "a,buy,9", "b,view,70", "b,buy,2")
    )
    with pytest.raises(InputError, match="--trials 'event_count'"):
        read(path, reward="event", success="buy")


def test_a_load_tests_row_for_all_requests_is_no_arm(saved):
    path = saved(daily("date,Name,50%", "/a,100", "/b,200", "Aggregated,120"))
    assert read(path, arm="Name", reward="50%", minimize=True).arms == ("/a", "/b")


def test_a_lead_that_another_column_reverses(saved):
    rows = "a,ios,900,90", "a,web,100,1", "b,ios,100,16", "b,web,900,27"
    path = saved(daily("date,variant,device,visitors,conversions", *rows))
    with pytest.raises(InputError, match=r"'a' does best overall.*--segment 'device'"):
        db.diagnose(path)
    assert [db.diagnose(path, segment=by).best_arm for by in ("device", "none")] == ["b", "a"]
    calls = {"arm": list("ab") * 200, "ms": [100, 5, 100, 150] * 100, "success": [1, 0, 1, 1] * 100}
    with pytest.raises(InputError, match="for the same 'success'"):
        db.diagnose(calls, reward="ms", minimize=True)

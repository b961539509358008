"""What people call the columns that driftbandit looks for, the likeliest first."""

import re
import unicodedata


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TIME = _names(
    "timestamp datetime time decided_at created_at event_time event_timestamp logged_at ts "
    "date event_date day week month epoch unix_time when round step sequence t period hour year"
)
PERIOD = ("period", *TIME, *_names("quarter label phase segment"))
INDEX = ("column 1", "index", "Unnamed: 0")  # as pandas leaves them
ARM = _names(
    "arm action variant variation treatment choice chosen_arm arm_id arm_name action_id "
    "variant_id variant_name item_id item option creative banner version bucket group"
)
CONTROL = _names("control controlgroup baseline original holdout")
REWARD = _names(
    "reward click clicked converted conversion success outcome is_click payoff revenue "
    "purchased purchase won win"
)
PROBABILITY = _names(
    "probability propensity propensity_score prob pscore action_probability action_prob p"
)
RATE = _names("rate mean mean_reward reward conversion_rate ctr cvr click_rate probability value p")
USER = _names(
    "user_id visitor_id customer_id client_id anonymous_id user uid visitor customer username "
    "distinct_id member_id account_id player_id person_id subject_id participant_id email "
    "user_pseudo_id device_id cookie_id session_id"
)
ID = _names("id decision_id request_id impression_id event_id uuid")
PULLS = _names("pulls rounds")
TRIALS = _names("trials impressions visitors sessions views visits users sends sent pulls count n")
SUCCESSES = _names("successes conversions clicks wins purchases orders opens signups rewards")

# The rest are single words of a name, as `words` splits it.
EXPOSURES = _names(
    "trials impressions impr imps visitors sessions views visits users sends sent pulls "
    "exposures exposed pageviews delivered deliveries recipients requests calls attempts queries "
    "samples participants subjects observations shown displays served assigned traffic reach "
    "impressionen einblendungen besucher visiteurs affichages impresiones visitantes impressões "
    "impressioni visitatori vertoningen bezoekers "
    "показы 表示回数 展示次数 count n freq frequency size"
)
PER_VISITOR = _names("visits sessions views pageviews calls requests attempts queries count n")
FILLER = _names(
    "of no num number nb n total tot sum count cnt unique distinct all daily cumulative metrics"
)
COUNTS = _names(
    "successes conversions conv clicks wins purchases orders opens signups rewards results leads "
    "installs subscriptions registrations transactions errors failures timeouts bounces replies "
    "likes downloads engagements klicks clics cliques"
)
MEANS = _names(
    "rate ratio mean avg average per share pct percent percentage probability median p50 p90 p95 "
    "p99 percentile ctr cvr cr cpc cpa cpm rpm arpu aov roas ecpm ecpc cpl cpv cpi rpv arppu"
)
MONEY = _names("revenue spend spent cost costs profit income earnings amount gmv turnover umsatz")
DELAYS = _names("latency rtt ping ttfb ttft elapsed delay")
TOTALS = _names("total sum summed")
TIMES = DELAYS + _names("duration time ms msec millis milliseconds seconds sec secs minutes wait")
MEASURES = (*TIMES, "price")
COSTS = _names(
    "cost costs spend spent cpc cpa cpm cpl cpi cpv ecpc error errors failure failures failed "
    "fails timeout timeouts loss losses regret bounce bounces bounced churn churned late delayed "
    "unsubscribes unsubscribed complaints refunds crashes jitter lag"
)
METRIC = _names("metric metrics measure measurement variable kpi stat statistic indicator unit")
UNITS = _names("unit units currency")
STATUS = _names("success ok status code error failed")
EVENT = _names("event events action activity type step")
VALUE = _names("value values val measurement result amount count total number")
_NOT_TRIALS = _names(
    "converted failed successful id bytes byte kb mb tokens token concurrent queued previous prior"
)
_FAILURES = _names("failures fails failed misses losses nonconversions unconverted")

_TOTAL = (
    "(grand |sub-? ?)?totals?|aggregated|gesamt(summe|ergebnis)?|insgesamt|summe|"
    "total général|total general|totale|totaal|totalt|итого|всего|合計|合计|総計|总计|합계"
)
TOTAL = re.compile(rf"({_TOTAL})( ?[:：].*| of \d.*| \(.*\))?", re.IGNORECASE)
QUANTILE = re.compile(r"(?i)median|percentile|\bp\d\d|_p\d\d|\d%|\bm(ax|in)")
FOOTER = re.compile(f"{TOTAL.pattern}|sum|overall|average", re.IGNORECASE)
MAYBE_TOTAL = re.compile(
    rf"(.*\b({_TOTAL}|sum|overall|summary|aggregate)\b.*|all( .*)?|average)", re.IGNORECASE
)


def words(name: str) -> list[str]:
    """
    >>> words("# of Impressions"), words("numVisitors"), words("latency_p95 (ms)")
    (['of', 'impressions'], ['num', 'visitors'], ['latency', 'p95', 'ms'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def has(name: str, kind: tuple[str, ...]) -> bool:
    return not set(words(name)).isdisjoint(kind)


def is_mean(name: str) -> bool:
    """Whether a column is named as a rate, a mean or a ratio, and so is not added up.

    >>> [is_mean(n) for n in ("Cost / conv.", "Revenue/Visitor", "Conversions %", "Unit cost")]
    [True, True, True, True]
    >>> [is_mean(n) for n in ("Plays at 25%", "Sales w/ tax", "Leads (7d click/1d view)")]
    [False, False, False]
    """
    divisor = set(words(re.sub(r"\(.*?\)", "", name).partition("/")[2])[-1:])
    return (
        has(name, MEANS)
        or words(name)[:1] in (["unit"], ["max"], ["min"])
        or bool(re.search(r"(^\d*|[^\d\s])\s*%", name))
        or any({word, word + "s"} & {*EXPOSURES, *COUNTS, "req"} for word in divisor)
    )


def is_measure(name: str) -> bool:
    """
    >>> is_measure("Time on page"), is_measure("p50 latency, EU"), is_measure("First time buyers")
    (True, True, False)
    """
    first, *rest = words(name) or [""]
    inner = set(rest[:-1]) - {"time", "wait", "price"}
    return not {first, *rest[-1:], *inner}.isdisjoint(MEASURES)


def counts_failures(name: str, reward: str) -> bool:
    """Whether a column counts the trials that the column `reward` does not.

    >>> counts_failures("not_converted", "converted"), counts_failures("No of clicks", "clicks")
    (True, False)
    """
    first, *rest = words(name) or [""]
    if first in ("not", "non"):
        return rest == words(reward)
    return first in _FAILURES and not rest and has(reward, ("successes", "success", "wins", "hits"))


def trial_columns(columns: list[str]) -> list[str]:
    """The columns whose names are the likeliest for a number of trials.

    >>> trial_columns(["Reach", "Video views", "Cost per 1,000 impressions", "Impr.", "user_id"])
    ['Impr.']
    >>> trial_columns(["Unique visitors", "Sessions", "Video views"])
    ['Unique visitors', 'Sessions']
    """
    ranks = {}
    for column in columns:
        every = words(column)
        bare = column if every[:1] == ["sum"] else re.sub(r"\(.*\)$", "", column)  # SUM(views)
        rest = [word for word in words(bare) if word not in FILLER]
        *before, last = rest or ["count" if {"count", "n", "cnt"} & set(every) else ""]
        if last not in EXPOSURES and last + "s" in EXPOSURES and len(rest) < len(every):
            last += "s" * bool({"count", "cnt"} & set(every))  # request_count, but not trial_no
        if last in ("size", "frequency") and before != ["sample"] * (last == "size"):
            continue
        other = has(column, (*COUNTS, *MONEY, *_NOT_TRIALS))
        if last in EXPOSURES and not (other or is_mean(column) or "%" in column):
            is_lesser = last in ("reach", "count", "n", "pulls", "freq", "frequency")
            ranks[column] = last != "trials", bool(before) and last != "impressions", is_lesser
    return [column for column in ranks if ranks[column] == min(ranks.values())]

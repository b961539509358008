"""Finds the rows of an aggregated table that add up other rows."""

import numpy as np

from driftbandit.tables.names import MAYBE_TOTAL, QUANTILE, TOTAL, is_mean, is_measure
from driftbandit.tables.numbers import MISSING
from driftbandit.tables.roles import Roles
from driftbandit.tables.table import FILE_COLUMN


def leave_out_totals(roles: Roles, trials: np.ndarray | None, rewards: np.ndarray) -> None:
    """A total is known by its sums, in whichever column it is named, and whatever it is called."""
    table, reward, time = roles.table, roles["reward"], roles.get("time")
    counted = trials is not None  # else rewards alone may add up by chance, so the name must help
    trials, rewards = np.nan_to_num(rewards if trials is None else trials), np.nan_to_num(rewards)
    averaged = is_mean(reward) or table.units.get(reward) == "%"
    averaged |= bool(roles.options.get("averaged") or roles.options.get("success"))
    is_quantile = bool(QUANTILE.search(reward))

    def adds_up(totals: np.ndarray, parts: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """For each row, whether its group's `totals` equal the group's `parts`."""

        def agree(values: np.ndarray, tolerance: float) -> np.ndarray:
            whole, added = (np.bincount(groups, values * rows) for rows in (totals, parts))
            return np.isclose(whole, added, rtol=tolerance)[groups]

        # Shares of conversions are rounded in each row, and means more so.
        as_mean = agree(rewards * trials, 0.005) & bool(averaged or is_measure(reward))
        as_sum = agree(rewards, 0.001) & (not averaged)
        return totals & agree(trials, 1e-9) & (as_sum | as_mean | is_quantile)

    if (
        time and counted and (large := trials >= 100).any()
    ):  # exports of overlapping dates repeat rows
        rows = table.identities(
            *(column for column in table.columns if column != FILE_COLUMN), roles["arm"]
        )
        large[np.unique(rows, return_index=True)[1]] = False
        table.leave_out(large, "for being an exact copy of an earlier row")
    keys = [column for column in (time, roles["arm"]) if column]
    for column in [*keys, *filter(None, [roles.get("segment")]), *roles.labels()]:
        codes, names = table.categories(column, missing=True)
        groups = table.identities(*(other for other in keys if other != column)) + 1
        named, maybe, empty = (
            np.array([bool(test(name)) for name in names])[codes] & table.kept
            for test in (TOTAL.fullmatch, MAYBE_TOTAL.fullmatch, lambda n: n.lower() in MISSING)
        )
        parts, whole = table.kept & ~named & ~empty, np.zeros(len(codes), int)
        # An account's total also counts campaigns that are not listed.
        listed = np.bincount(groups, trials * parts)[groups]
        covers = (trials >= listed) | (
            not counted and (averaged or is_quantile or is_measure(reward))
        )
        totals = named & covers & (parts.any() if counted else listed > 0)
        totals |= maybe & (column == time)
        if column in keys:
            totals |= adds_up(empty, parts, groups) | adds_up(empty, parts, whole)
        if column == time:
            totals |= empty & (groups == 0)
        # A subtotal follows its parts.
        blocks = np.cumsum(maybe) - maybe
        subtotals = adds_up(maybe, parts & ~maybe, blocks) & (np.bincount(blocks) > 2)[blocks]
        totals |= subtotals & (np.bincount(codes, table.kept & ~subtotals) == 0)[codes]
        parts &= ~totals
        sizes = np.bincount(codes, trials * parts)
        rows = parts & (codes == sizes.argmax())  # only the largest can be the sum of the others
        pairs = np.unique((groups.astype(int) * len(names) + codes)[parts & ~rows])
        name, others = names[sizes.argmax()], np.bincount(pairs // len(names), minlength=1).max()
        is_date = column == time and any(map(str.isdigit, name))
        if (
            rows.any()
            and not is_date
            and (others > 0 if MAYBE_TOTAL.fullmatch(name) else others > 1 and counted)
        ):
            for within in [groups, *[whole] * bool(rows.sum() == 1)]:
                totals |= rows & adds_up(rows, parts & ~rows, within)[rows].all()
        table.leave_out(totals, "for being the total of other rows")

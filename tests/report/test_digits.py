import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftbandit.display.digits import number_format


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.9991, 0.9987], ["0.9991", "0.9987"]),
        ([0.5, 0.25], ["0.500", "0.250"]),
        ([120.4, 150.0], ["120", "150"]),
        ([1e6 + 0.25, 1e6], ["1,000,000.2", "1,000,000.0"]),
        ([500.0, 0.02], ["500.00", "0.02"]),
        ([0.1 + 0.2, 0.3], ["0.300", "0.300"]),
        ([1.0001e-9, 1.0002e-9], ["1.0001e-09", "1.0002e-09"]),
        ([0.0, math.nan], ["0", "–"]),
    ],
)
def test_digits(values, shown):
    assert list(map(number_format(values), values)) == shown


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats(-1e15, 1e15), max_size=8), st.floats(1e-9, 1))
def test_values_further_apart_than_the_noise_look_different(values, share):
    noise = share * max(map(abs, values), default=0)
    show = number_format(values, noise)
    assert all(show(a) != show(b) for a in values for b in values if a - b > noise > 1e-300)

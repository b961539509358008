import signal

import pytest

from driftbandit.tables.workspace import Workspace


def test_ctrl_c_in_a_long_query_is_a_keyboard_interrupt():
    space, before = Workspace(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    space.rows("SET threads = 1")  # DuckDB may not look for signals while another thread works
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            space.rows("SELECT max(hash(range)) FROM range(10_000_000_000)")
    finally:
        signal.signal(signal.SIGALRM, before)

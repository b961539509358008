"""The memory and the connections of a service that holds 10,000 mostly idle bandits.

python benchmarks/many_bandits.py [--store URL] [--bandits 10000]

The bandits stay in the store, so give it an empty one.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import closing

from service import megabytes, server

from driftbandit.store.database import database_at

SESSIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"


def main(store, bandits):
    with server("driftbandit", "serve", "--no-auth", "--store", store) as (_, client):

        def decide(number):
            began = time.perf_counter()
            client.post(f"/bandits/shop-{number}/decisions").raise_for_status()
            return time.perf_counter() - began

        for number in range(bandits):
            client.put(f"/bandits/shop-{number}", json={"arms": list("abcde")}).raise_for_status()
            decide(number)
            if (number + 1) % (bandits // 5) == 0:
                print(f"{megabytes(client):.0f} MB with {number + 1:,} bandits")
        for state in ("closed", "open"):
            median = statistics.median(map(decide, range(100)))
            print(f"{1000 * median:.1f} ms for a decision of a bandit that is {state}")
        with closing(database_at(store)) as database:
            if database.remote:
                print(f"{database.read(SESSIONS)[0][0]} connections")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--store", default=f"sqlite:///{folder}/store.db")
        parser.add_argument("--bandits", type=int, default=10_000)
        main(**vars(parser.parse_args()))

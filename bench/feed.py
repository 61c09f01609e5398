"""The change feed: how soon a consumer has a commit, and what writers pay for keeping changes."""

import select
import statistics
import time
from collections.abc import Iterator

from . import shop
from .database import Database, Kind, connect, pair
from .harness import Figure, Scale, benchmark, compare, milliseconds, number
from .writers import ROWS, insert_and_update, one_writer


def delays(database: Database, commits: int) -> list[float]:
    """The milliseconds from each commit until a listening consumer has read its changes."""
    with connect(database.name) as consumer:
        consumer.execute("LISTEN livemv_feed")
        position = database.value("SELECT livemv.feed_position('v')")

        def read_changes() -> None:
            nonlocal position
            while True:
                rows = consumer.execute(
                    "SELECT seq FROM livemv.feed(NULL::v, %s::bigint)", [position]).fetchall()
                if rows:
                    position = rows[-1][0]
                    return
                select.select([consumer], [], [], 1)

        found = []
        for customer in range(1, commits + 1):
            time.sleep(0.05)
            database.run(f"INSERT INTO sales (customer, product, amount) VALUES ({customer}, 1, 1)")
            found.append(milliseconds(read_changes))
        return found


@benchmark
def feed(scale: Scale) -> Iterator[Figure]:
    """The time from a commit to a consumer, and one writer with the feed and without."""
    rows = scale.of(ROWS)
    kinds: list[Kind] = ["auto", "deferred"]
    for kind in kinds:
        with pair(kind, kind, shop.sales(rows)) as (feeding, plain):
            feeding.add_view("v", shop.VIEWS["sum_avg"], keep_changes="1 hour")
            plain.add_view("v", shop.VIEWS["sum_avg"])
            waits = delays(feeding, scale.of(100))
            cost = compare(scale.rounds,
                           lambda: one_writer(scale, feeding, insert_and_update(rows)),
                           lambda: one_writer(scale, plain, insert_and_update(rows)))
        yield Figure(f"milliseconds from a commit to a consumer, {kind}",
                     [statistics.median(waits)], f"at most {number(max(waits))}", must=50,
                     lower_is_better=True)
        yield Figure(f"one writer, {kind} with a feed / without", cost.ratios, cost.describe("tps"))

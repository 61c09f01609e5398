"""Sums, means and variances of floats equal exact rational arithmetic, rounded once."""

import argparse
import math
import random
import struct
import sys
import time
from fractions import Fraction

import psycopg

CALLS = ["sum", "avg", "var_samp", "var_pop", "stddev_samp", "stddev_pop"]
TINIEST, LARGEST = math.ulp(0.0), sys.float_info.max


def draw(dice, kinds):
    sign = dice.choice([1, -1])
    return sign * {
        "plain": lambda: dice.random() * 100,
        "cancelling": lambda: dice.choice([1e100, 1e16, 1.0, 0.1, 2.0 ** 53]),
        "close": lambda: sign * (1e9 + dice.randrange(4) * math.ulp(1e9)),
        "subnormal": lambda: dice.choice([TINIEST * dice.randrange(9), 1e-310, 1e-160]),
        "huge": lambda: dice.choice([LARGEST, LARGEST / 2, math.ulp(LARGEST) / 2, 1e154]),
        "special": lambda: dice.choice([math.inf, math.nan, 0.0, 0.0]),
    }[dice.choice(kinds)]()


def root(value):
    """The digits go far past a float's, and the last one says whether any follow."""
    scaled = value * 4 ** 1200
    whole = math.isqrt(math.floor(scaled))
    return Fraction(2 * whole + (whole * whole != scaled), 2 ** 1201)


def exact(call, values):
    """Raises OverflowError where no float is near enough."""
    count, freedom = len(values), len(values) - call.endswith("samp")
    if freedom <= 0:
        return None
    if not all(map(math.isfinite, values)):
        special = sum(value for value in values if not math.isfinite(value))
        return special if call in ("sum", "avg") else math.nan
    total = sum(map(Fraction, values))
    if call == "sum":
        return -0.0 if all(same(value, -0.0) for value in values) else float(total)
    if call == "avg":
        return float(total / count)
    variance = sum((Fraction(value) - total / count) ** 2 for value in values) / freedom
    return float(root(variance) if call.startswith("stddev") else variance)


def same(left, right):
    if left is None or right is None or math.isnan(left) or math.isnan(right):
        return repr(left) == repr(right)
    return struct.pack("d", left) == struct.pack("d", right)


def run_round(db, dice):
    kinds = dice.sample(["plain", "cancelling", "close", "subnormal", "huge", "special"],
                        dice.randint(1, 2))
    db.execute("DELETE FROM t")
    values = {}
    for number in range(30):
        if values and dice.random() < 0.45:
            gone = dice.choice(sorted(values))
            del values[gone]
            db.execute("DELETE FROM t WHERE id = %s", [gone])
        else:
            values[number] = draw(dice, kinds)
            db.execute("INSERT INTO t VALUES (%s, %s::float8)", [number, repr(values[number])])
        for call in CALLS:
            try:
                want = exact(call, list(values.values()))
            except OverflowError:
                fresh, = db.execute("SELECT livemv.is_fresh(%s)", [f"v_{call}"]).fetchone()
                served, = db.execute(f"SELECT count(*) FROM v_{call} WHERE r IN ('inf', '-inf')"
                                     " AND livemv.is_fresh(%s)", [f"v_{call}"]).fetchone()
                assert not (fresh and served), f"{call} of {values} overflows"
                return
            db.execute("SELECT livemv.refresh(%s) WHERE NOT livemv.is_fresh(%s)", [f"v_{call}"] * 2)
            got, = db.execute(f"TABLE v_{call}").fetchone()
            assert same(got, want), f"{call} of {list(values.values())} is {want}, and not {got}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=4)
    options = parser.parse_args()
    dice, deadline = random.Random(options.seed), time.monotonic() + options.seconds
    with psycopg.connect(autocommit=True) as db:
        db.execute("SET synchronous_commit = off; SET livemv.on_stale = serve;"
                   " CREATE TABLE t (id int PRIMARY KEY, x float8)")
        for call in CALLS:
            db.execute(f"CREATE MATERIALIZED VIEW v_{call} AS SELECT {call}(x) AS r FROM t;"
                       f" SELECT livemv.enable('v_{call}', maintenance => 'immediate')")
        run_round(db, dice)
        while time.monotonic() < deadline:
            run_round(db, dice)


if __name__ == "__main__":
    main()

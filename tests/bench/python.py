"""Prints one run's cycles a second: python.py lockd|redis-py own|fresh|hot THREADS SECONDS SOCKET|PORT"""

from __future__ import annotations

import importlib
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import lockd

WARM_UP = 0.1


def lock_maker(side: str, address: str) -> Callable[[str], Any]:
    if side == "lockd":
        os.environ["LOCKD_SOCKET"] = address
        return lockd.lock
    client = importlib.import_module("redis").Redis("127.0.0.1", int(address))
    # With its default of 0.1 s between tries, one thread would have a contended lock to itself.
    return lambda name: client.lock(name, timeout=30, sleep=0.001)


def race(lock: Callable[[str], Any], pattern: str, threads: int, seconds: float) -> float:
    prefix, fresh = f"python-{os.getpid()}-", itertools.count()
    counts, inside, stop = [0] * threads, set(), threading.Event()

    def work(thread: int) -> None:
        name = f"{prefix}{thread if pattern == 'own' else 'hot'}"
        while not stop.is_set():
            if pattern == "fresh":
                name = f"{prefix}{next(fresh)}"
            with lock(name):
                assert name not in inside, "two holders"
                inside.add(name)
                counts[thread] += 1
                inside.remove(name)

    with ThreadPoolExecutor(threads) as pool:
        workers = [pool.submit(work, thread) for thread in range(threads)]
        time.sleep(WARM_UP)
        before, started = sum(counts), time.monotonic()
        time.sleep(seconds)
        rate = (sum(counts) - before) / (time.monotonic() - started)
        stop.set()
    for worker in workers:
        worker.result()
    return rate


def main(side: str, pattern: str, threads: str, seconds: str, address: str) -> None:
    print(race(lock_maker(side, address), pattern, int(threads), float(seconds)))


main(*sys.argv[1:])

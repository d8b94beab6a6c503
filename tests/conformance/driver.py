"""The conformance suite's driver for the Python package: driver.py python|python-asyncio"""

from __future__ import annotations

import asyncio
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import lockd
import lockd.aio

WORKERS = "abc"
RESULTS = {lockd.LockBusy: "busy", lockd.LockLost: "lost", lockd.LockUnavailable: "unavailable"}
reported: set[int] = set()


def report(line: str) -> None:
    os.write(1, f"{line}\n".encode())


def report_loss(held: lockd.Lock | lockd.aio.Lock) -> None:
    if held.token not in reported:
        reported.add(held.token)
        report(f"* lost token={held.token}")


def failure(error: lockd.LockError) -> str:
    return f"{RESULTS.get(type(error), 'error')} {str(error)!a:.200}"


def parse(words: list[str]) -> tuple[str, dict[str, Any]]:
    options: dict[str, Any] = {"on_lost": report_loss}
    for key, _, value in (word.partition("=") for word in words[1:]):
        if key == "and":
            options["also"] = [unquote(value)]
        elif key == "note":
            options[key] = unquote(value)
        else:
            options[key] = int(value) if key in ("limit", "shared") else int(value) / 1000
    return unquote(words[0]) if words else "", options


def fork(held: dict[str, list[Any]], release: Callable[[Any], object]) -> str:
    done, tell_done = os.pipe()
    pid = os.fork()
    if pid == 0:
        for locks in held.values():
            for each in locks:
                release(each)
        os.write(tell_done, b"!")
        time.sleep(60)
        os._exit(0)
    os.read(done, 1)
    return f"ok pid={pid}"


def thread_worker(worker: str, commands: queue.SimpleQueue[list[str]]) -> None:
    held: dict[str, list[lockd.Lock]] = {}
    while True:
        verb, *words = commands.get()
        name, options = parse(words)
        result = "ok"
        try:
            if verb == "lock":
                held.setdefault(name, []).append(lockd.lock(name, **options).acquire())
                result = f"ok token={held[name][-1].token}"
            elif verb == "unlock":
                held[name].pop().release()
            elif verb == "check":
                held[name][-1].check()
            else:
                result = fork(held, lockd.Lock.release)
        except lockd.LockError as error:
            result = failure(error)
        except KeyboardInterrupt:
            result = "interrupted"
        report(f"{worker} {result}")


def release_in_child(held: lockd.aio.Lock) -> None:
    thread = threading.Thread(target=asyncio.run, args=[held.release()])
    thread.start()
    thread.join()


async def task_worker(worker: str, commands: asyncio.Queue[list[str]]) -> None:
    held: dict[str, list[lockd.aio.Lock]] = {}
    while True:
        verb, *words = await commands.get()
        name, options = parse(words)
        result = "ok"
        try:
            if verb == "lock":
                held.setdefault(name, []).append(await lockd.aio.lock(name, **options).acquire())
                result = f"ok token={held[name][-1].token}"
            elif verb == "unlock":
                await held[name].pop().release()
            elif verb == "check":
                held[name][-1].check()
            else:
                result = fork(held, release_in_child)
        except lockd.LockError as error:
            result = failure(error)
        except asyncio.CancelledError:
            result = "interrupted"
        report(f"{worker} {result}")


def read_commands(deliver: Callable[[str, list[str]], object], interrupt: Callable[[], object]) -> None:
    report("ready")
    for line in sys.stdin:
        worker, *words = line.rstrip("\n").split(" ")
        if words == ["interrupt"]:
            interrupt()
        else:
            deliver(worker, words)
    os._exit(0)


def run_threads() -> None:
    """Worker a is the main thread, since only that one hears signals."""
    queues: dict[str, queue.SimpleQueue[list[str]]] = {worker: queue.SimpleQueue() for worker in WORKERS}
    main = threading.get_ident()
    for worker in WORKERS[1:]:
        threading.Thread(target=thread_worker, args=(worker, queues[worker]), daemon=True).start()
    threading.Thread(
        target=read_commands,
        args=(lambda who, words: queues[who].put(words), lambda: signal.pthread_kill(main, signal.SIGINT)),
        daemon=True,
    ).start()
    thread_worker("a", queues["a"])


async def run_tasks() -> None:
    later = asyncio.get_running_loop().call_soon_threadsafe
    queues: dict[str, asyncio.Queue[list[str]]] = {worker: asyncio.Queue() for worker in WORKERS}
    tasks = [asyncio.create_task(task_worker(worker, queues[worker])) for worker in WORKERS]
    threading.Thread(
        target=read_commands,
        args=(lambda who, words: later(queues[who].put_nowait, words), lambda: later(tasks[0].cancel)),
        daemon=True,
    ).start()
    await asyncio.gather(*tasks)


if sys.argv[1] == "python":
    run_threads()
else:
    asyncio.run(run_tasks())

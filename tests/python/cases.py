"""What is particular to Python. tests/e2e/python_test.c runs each class with a daemon at $LOCKD_SOCKET."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import pickle
import queue
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import types
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from unittest import mock

import lockd

PATIENCE = 20


def ask(request: str) -> str:
    """The last line of the reply, on a connection that then closes."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        connection.connect(os.environ["LOCKD_SOCKET"])
        connection.sendall(f"{request}\n".encode())
        return next(line for line in lines if not line.startswith("ROW"))


def is_taken(name: str) -> bool:
    return ask(f"TRY {name}").startswith("BUSY")


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def await_counts(holders: int, waiters: int) -> None:
    wait_until(lambda: {f"holders={holders}", f"waiters={waiters}"} <= set(ask("STATUS").split()))


def take_token(name: str) -> int:
    with lockd.lock(name, wait=PATIENCE) as held:
        return held.token


class Case(unittest.TestCase):
    def tearDown(self) -> None:
        await_counts(0, 0)


class Blocks(Case):
    def test_exception_releases_and_is_not_replaced_by_a_loss(self) -> None:
        with self.assertRaises(KeyError), lockd.lock("x", 1) as held:
            self.assertGreater(held.check(), 0)
            ask("BREAK x")
            wait_until(lambda: held.lost)
            raise KeyError

    def test_loss_calls_back_and_the_end_of_the_block_raises(self) -> None:
        stop = threading.Event()
        told: queue.SimpleQueue[lockd.Lock] = queue.SimpleQueue()
        with self.assertRaises(lockd.LockLost) as caught:
            with lockd.lock("x", on_lost=stop.set), lockd.lock("x", on_lost=told.put) as inner:
                ask("BREAK x")
                self.assertTrue(stop.wait(PATIENCE))
                self.assertIs(told.get(timeout=PATIENCE), inner)
                self.assertRaises(lockd.LockLost, lockd.lock("x").acquire)
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).reason, "broken")

    def test_callback_that_blocks_holds_up_nothing(self) -> None:
        entered, finish = threading.Event(), threading.Event()

        def block() -> None:
            entered.set()
            finish.wait()

        first = lockd.lock("x", on_lost=block).acquire()
        second = lockd.lock("y").acquire()
        ask("BREAK x")
        self.assertTrue(entered.wait(PATIENCE))
        ask("BREAK y")
        wait_until(lambda: second.lost)
        finish.set()
        for held in first, second:
            self.assertRaises(lockd.LockLost, held.release)

    def test_decorator_locks_each_call_and_refuses_lazy_functions(self) -> None:
        @lockd.lock("x")
        def nest(depth: int) -> bool:
            return (depth == 0 or nest(depth - 1)) and is_taken("x")

        self.assertTrue(nest(2))
        self.assertFalse(is_taken("x"))
        self.assertRaises(TypeError, lockd.lock("x"), asyncio.sleep)

    def test_names_of_one_request_are_reentered_and_released_apart(self) -> None:
        both = lockd.lock("x", also=["y"]).acquire()
        with lockd.lock("z", also=["y"]) as overlap:
            self.assertEqual(overlap.tokens[1], both.tokens[1])
            both.release()
            self.assertEqual([is_taken(name) for name in "xyz"], [False, True, True])
        self.assertRaises(lockd.LockLost, both.check)

    def test_writer_may_read_and_step_down_but_reader_may_not_write(self) -> None:
        with lockd.lock("x") as held:
            with lockd.lock("x", shared=True):
                self.assertRaises(lockd.LockError, held.downgrade)
            self.assertTrue(ask("TRY x mode=shared").startswith("BUSY"))
            held.downgrade()
            self.assertTrue(ask("TRY x mode=shared").startswith("OK"))
            with self.assertRaises(lockd.LockError) as caught:
                lockd.lock("x").acquire()
            self.assertEqual(caught.exception.code, "conflict")

    def test_fixed_lease_is_extended_and_one_that_ran_out_is_taken_anew(self) -> None:
        with lockd.lock("x", lease=60) as held:
            held.extend(600)
            self.assertGreater(held.lease_left or 0, 60)
        old = lockd.lock("x", lease=0.3).acquire()
        wait_until(lambda: old.lost)
        with lockd.lock("x") as new:
            self.assertGreater(new.token, old.token)
            self.assertRaises(lockd.LockLost, old.release)
            self.assertEqual(old.reason, "expired")
            new.check()

    def test_keep_can_be_waived(self) -> None:
        lockd.lock("x", keep=600).acquire().release(waive_keep=True)
        self.assertFalse(is_taken("x"))

    def test_bad_requests_and_a_missing_daemon_are_told_apart(self) -> None:
        for name, wait in ("", 1), ("\0", 1), ("\udc80", 1), ("%" * 9000, 1), ("x", -1), ("x", float("nan")):
            with self.assertRaises(lockd.LockError) as caught:
                lockd.lock(name, wait).acquire()
            self.assertIn(caught.exception.code, ("bad-request", "too-long"))
        with tempfile.TemporaryDirectory() as folder:
            self.assertRaises(lockd.LockUnavailable, lockd.lock("x", socket=f"{folder}/none").acquire)


class Interrupted(BaseException):
    pass


class Threads(Case):
    def test_threads_that_share_one_request_exclude_each_other(self) -> None:
        request, tokens = lockd.lock("x"), []

        def work(_: int) -> None:
            with request as held:
                tokens.append(held.token)
                time.sleep(0)
                self.assertEqual(tokens[-1], held.token)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(500)))
        self.assertEqual(tokens, sorted(set(tokens)))

    def test_block_may_end_in_another_thread_and_a_new_thread_is_a_stranger(self) -> None:
        with ExitStack() as stack:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(lambda: stack.enter_context(lockd.lock("x"))).result()
            with ThreadPoolExecutor(1) as pool:
                self.assertRaises(lockd.LockBusy, pool.submit(lockd.lock("x", 0).acquire).result)

    def test_threads_with_one_owner_reenter(self) -> None:
        with lockd.lock("x", owner="job 1") as held, ThreadPoolExecutor(1) as pool:
            again = pool.submit(lockd.lock("x", 0, owner="job 1").acquire).result()
            self.assertEqual(again.token, held.token)
            again.release()
            ask("BREAK x")
            wait_until(lambda: held.lost)
            self.assertRaises(lockd.LockLost, held.release)

    def test_greenlets_of_one_thread_are_strangers(self) -> None:
        main = types.SimpleNamespace(parent=None)
        running = [main]
        module = types.SimpleNamespace(getcurrent=lambda: running[-1])
        with lockd.lock("x"), mock.patch.dict(sys.modules, greenlet=module):
            lockd.lock("x", 0).acquire().release()
            running.append(mock.Mock(parent=main))
            self.assertRaises(lockd.LockBusy, lockd.lock("x", 0).acquire)

    def test_forked_child_leaves_the_block_and_takes_locks_of_its_own(self) -> None:
        with lockd.lock("x") as held:
            pid = os.fork()
            if pid == 0:
                with suppress(BaseException):
                    self.assertRaises(lockd.LockLost, held.check)
                    held.release()
                    take_token("y")
                    self.assertRaises(lockd.LockBusy, lockd.lock("x", wait=0).acquire)
                    os._exit(0)
                os._exit(1)
            self.assertEqual(os.waitpid(pid, 0)[1], 0)
            held.check()

    def test_processes_forked_while_other_threads_lock_can_lock(self) -> None:
        stop = threading.Event()

        def churn() -> None:
            while not stop.is_set():
                take_token("x")

        with ThreadPoolExecutor(2) as threads, ExitStack() as stack:
            stack.callback(stop.set)
            churning = [threads.submit(churn) for _ in range(2)]
            with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
                self.assertEqual(len(set(pool.map_async(take_token, "x" * 9, 1).get(PATIENCE))), 9)
        for each in churning:
            each.result()

    def test_signal_at_any_point_leaves_nothing_held(self) -> None:
        def interrupt(_: int, frame: types.FrameType | None) -> None:
            while frame and frame.f_code.co_name != "_run":  # nobody can guard the return from acquire()
                frame = frame.f_back
            if frame and frame.f_globals["__name__"].startswith("lockd."):
                raise Interrupted

        signal.signal(signal.SIGALRM, interrupt)
        interruptions, tokens = 0, []

        def stand_by() -> None:
            """The interrupted thread reads some of its replies, and must drop none."""
            while interruptions < 1000:
                take_token("y")
                time.sleep(1e-4)

        with ThreadPoolExecutor(1) as pool:
            bystander = pool.submit(stand_by)
            while interruptions < 1000:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 1e-4))
                try:
                    held = lockd.lock("x", wait=PATIENCE).acquire()
                    tokens.append(held.token)
                    held.release()
                except Interrupted:
                    interruptions += 1
            signal.setitimer(signal.ITIMER_REAL, 0)
            bystander.result()
        tokens += [take_token("x"), take_token("x")]
        self.assertTrue(tokens == sorted(set(tokens)), "a released lock was re-entered")


class ShortLease(Case):
    def test_process_that_stood_still_keeps_a_lock_that_the_daemon_kept(self) -> None:
        program = "import lockd\nwith lockd.lock('x') as held: print(held.check()); input(); held.check()"
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.executable, "-uc", program], stdin=pipe, stdout=pipe) as child:
            assert child.stdout
            certain = float(child.stdout.readline())
            child.send_signal(signal.SIGSTOP)
            time.sleep(certain + 0.2)
            child.send_signal(signal.SIGCONT)
            child.communicate(b"\n")
        self.assertEqual(child.returncode, 0)


class OldDaemon(Case):
    def test_lock_outlasts_its_first_deadline_without_renew(self) -> None:
        self.assertTrue(ask("RENEW").startswith("ERR bad-request"))
        with lockd.lock("x") as held:
            time.sleep(held.valid_for + 0.2)
            self.assertFalse(held.lost)


class Tasks(unittest.IsolatedAsyncioTestCase):
    def setUp(self) -> None:
        self.addCleanup(await_counts, 0, 0)

    async def asyncSetUp(self) -> None:
        asyncio.get_running_loop().set_debug(False)

    async def test_many_tasks_take_turns_and_reenter(self) -> None:
        inside = []

        @lockd.aio.lock("x")
        async def work(number: int) -> int:
            inside.append(number)
            async with lockd.aio.lock("x"):
                await asyncio.sleep(0)
            self.assertEqual(inside, [number])
            return inside.pop()

        self.assertEqual(await asyncio.gather(*map(work, range(2000))), list(range(2000)))

    async def test_loss_cancels_the_block_and_the_task_goes_on(self) -> None:
        told = asyncio.Event()

        async def tell() -> None:
            told.set()

        with self.assertRaises(lockd.LockLost):
            async with lockd.aio.lock("x", on_lost=tell) as held, lockd.aio.lock("x"), lockd.aio.lock("y"):
                ask("BREAK x")
                await asyncio.sleep(PATIENCE)
                self.fail("not cancelled")
        self.assertRaises(lockd.LockLost, held.check)
        await asyncio.wait_for(told.wait(), PATIENCE)

    async def test_loss_just_before_the_end_cancels_nothing_after_it(self) -> None:
        with self.assertRaises(lockd.LockLost):
            async with lockd.aio.lock("x") as held:
                ask("BREAK x")
                wait_until(lambda: held.lost)
        await asyncio.sleep(0.01)

    async def test_cancellation_stays_a_cancellation(self) -> None:
        inside = asyncio.Event()

        async def work() -> None:
            async with lockd.aio.lock("x"):
                inside.set()
                await asyncio.sleep(PATIENCE)

        task = asyncio.create_task(work())
        await inside.wait()
        task.cancel()
        await asyncio.wait([task])
        self.assertTrue(task.cancelled())

    async def test_grant_to_a_task_that_is_cancelled_is_given_back_with_its_keep(self) -> None:
        task = asyncio.create_task(lockd.aio.lock("x", keep=600).acquire())
        await asyncio.sleep(0)
        await_counts(1, 0)
        task.cancel()
        await asyncio.wait([task])
        self.assertTrue(task.cancelled())
        self.assertTrue(ask(f"LOCK x wait={PATIENCE}").startswith("OK"))

    async def test_cancelled_task_leaves_a_grant_that_its_owner_has_reentered(self) -> None:
        task = asyncio.create_task(lockd.aio.lock("x", owner="job").acquire())
        await asyncio.sleep(0)
        await_counts(1, 0)
        take_token("y")  # its reply comes after the grant
        with lockd.lock("x", 0, owner="job") as held:
            task.cancel()
            await asyncio.wait([task])
            held.check()

    async def test_blocking_lock_neither_lets_a_second_task_in_nor_freezes_the_loop(self) -> None:
        async def second(wait: float | None) -> None:
            lockd.lock("x", wait).acquire()

        with lockd.lock("x"):
            for wait, code in (0, "busy"), (None, "conflict"):
                with self.assertRaises(lockd.LockError) as caught:
                    await asyncio.create_task(second(wait))
                self.assertEqual(caught.exception.code, code)

    async def test_extend_and_downgrade(self) -> None:
        async with lockd.aio.lock("x", lease=60) as held:
            await held.extend(600)
            await held.downgrade()
            self.assertGreater(held.lease_left or 0, 60)
            self.assertTrue(ask("TRY x mode=shared").startswith("OK"))


if __name__ == "__main__":
    unittest.main()

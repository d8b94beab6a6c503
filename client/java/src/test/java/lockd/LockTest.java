package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;

class LockTest extends FleetTest {
    @Test
    void entriesAreCountedAcrossObjectsOfOneName() throws Exception {
        assertEquals(0, lock.getHoldCount());
        lock.lock();
        long token = lock.token();
        assertTrue(client.getLock(name).tryLock());
        assertEquals(2, lock.getHoldCount());
        assertEquals(token, lock.token());
        lock.unlock();
        assertTaken(name);
        client.getLock(name).unlock();
        assertFalse(lock.isHeldByCurrentThread());
        assertTrue(remote.getLock(name).tryLock());
        assertTrue(remote.getLock(name).token() > token);
    }

    @Test
    void anotherThreadNeitherHoldsNorReleasesIt() throws Exception {
        LockHandle held = lock.acquire();
        assertFalse(onOtherThread(lock::isHeldByCurrentThread));
        assertFalse(onOtherThread(() -> lock.tryLock(10, TimeUnit.MILLISECONDS)));
        onOtherThread(() -> assertThrows(IllegalMonitorStateException.class, lock::unlock));
        onOtherThread(() -> assertThrows(IllegalMonitorStateException.class, held::close));
        assertTaken(name);
        held.close();
        assertFreed(name);
    }

    @Test
    void closingAHandleTwiceUndoesOneEntry() throws Exception {
        lock.lock();
        LockHandle inner = lock.acquire();
        inner.close();
        inner.close();
        assertEquals(1, lock.getHoldCount());
        assertThrows(IllegalMonitorStateException.class, inner::check);
    }

    @Test
    void busyLockFailsTheBlock() {
        remote.getLock(name).lock();
        assertFalse(lock.tryLock());
        assertThrows(LockBusyException.class, () -> lock.acquire(Duration.ofMillis(10)));
        assertThrows(IllegalMonitorStateException.class, lock::unlock);
    }

    @Test
    void otherHostsSeeWhetherItIsLocked() throws Exception {
        assertFalse(remote.getLock(name).isLocked());
        lock.lock();
        Rig.await(remote.getLock(name)::isLocked);
        lock.unlock();
        Rig.await(() -> !remote.getLock(name).isLocked());
    }

    @Test
    void threadsOfTwoHostsNeverOverlapAndTokensRise() throws Exception {
        AtomicLong lastToken = new AtomicLong();
        AtomicInteger inside = new AtomicInteger();
        List<Future<?>> workers = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            LockdLock mine = (i % 2 == 0 ? client : remote).getLock(name);
            workers.add(spawn(() -> {
                for (int round = 0; round < 100; round++) {
                    try (LockHandle held = mine.acquire()) {
                        assertEquals(1, inside.incrementAndGet());
                        assertTrue(lastToken.getAndSet(held.token()) < held.token());
                        inside.decrementAndGet();
                    }
                }
                return null;
            }));
        }
        for (Future<?> worker : workers) {
            worker.get();
        }
    }

    @Test
    void waitersAreServedInOrder() throws Exception {
        lock.lock();
        List<Future<Long>> tokens = new ArrayList<>();
        for (int i = 1; i <= 3; i++) {
            tokens.add(spawn(() -> {
                try (LockHandle held = lock.acquire()) {
                    return held.token();
                }
            }));
            HERE.awaitWaiters(name, i);
        }
        lock.unlock();
        assertTrue(tokens.get(0).get() < tokens.get(1).get());
        assertTrue(tokens.get(1).get() < tokens.get(2).get());
    }

    @Test
    void lockWaitsThroughAnInterruptAndKeepsIt() throws Exception {
        LockHandle other = remote.getLock(name).acquireAsync().get();
        Thread waiter = Thread.currentThread();
        spawn(() -> {
            HERE.awaitWaiters(name, 1);
            waiter.interrupt();
            HERE.awaitWaiters(name, 1);
            return other.closeAsync();
        });
        lock.lock();
        assertFalse(other.isHeld());
        lock.unlock();
        assertTrue(Thread.interrupted());
    }

    @Test
    void interruptedThreadCostsTheClientNothing() throws Exception {
        LockHandle bystander = client.getLock(name + "-other").acquireAsync().get();
        Thread.currentThread().interrupt();
        try (LockdClient fresh = HERE.connect()) {
            assertTrue(fresh.getLock(name + "-fresh").tryLock());
        }
        assertTrue(lock.tryLock());
        lock.unlock();
        assertThrows(InterruptedException.class, lock::lockInterruptibly);
        assertTaken(name + "-other");
        bystander.close();
    }

    @Test
    void interruptThatRacesTheGrantLeavesNothingHeldOrKept() throws Exception {
        for (int round = 0; round < 200; round++) {
            LockdLock kept = client.getLock(name, LockOptions.defaults().keep(HOUR));
            FutureTask<Void> task = new FutureTask<>(() -> {
                try (LockHandle held = kept.acquire()) {
                    held.waiveKeep();
                }
                return null;
            });
            Thread thread = new Thread(task);
            thread.start();
            LockSupport.parkNanos(round * 5000L);
            thread.interrupt();
            thread.join();
        }
        assertFreed(name);
    }

    @Test
    void severalNamesAreAllOrNone() throws Exception {
        LockdLock both = client.getMultiLock(name + "b", name + "a");
        remote.getLock(name + "a").lock();
        assertFalse(both.tryLock());
        assertFreed(name + "b");
        remote.getLock(name + "a").unlock();
        both.lock();
        assertEquals(List.of(client.getLock(name + "b").token(), client.getLock(name + "a").token()), both.tokens());
        assertTaken(name + "b");
        both.unlock();
        assertFreed(name + "a");
        assertFreed(name + "b");
    }

    @Test
    void severalNamesMayIncludeOneThatIsHeld() throws Exception {
        LockdLock both = client.getMultiLock(name, name + "b");
        lock.lock();
        remote.getLock(name + "b").lock();
        assertFalse(both.tryLock());
        assertEquals(1, lock.getHoldCount());
        remote.getLock(name + "b").unlock();
        both.lock();
        both.unlock();
        assertFreed(name + "b");
        assertTaken(name);
    }

    @Test
    void valuesOutsideTheProtocolAreRefused() {
        for (String bad : List.of("", "a\0b", "\uD800", "é".repeat(513))) {
            assertThrows(IllegalArgumentException.class, () -> client.getLock(bad));
        }
        assertThrows(IllegalArgumentException.class, client::getMultiLock);
        assertThrows(IllegalArgumentException.class, () -> client.getSemaphore(name, 0));
        assertThrows(IllegalArgumentException.class, () -> lock.lock(0, TimeUnit.SECONDS));
        assertThrows(IllegalArgumentException.class, () -> heard.keep(Duration.ofSeconds(-1)));
        assertThrows(IllegalArgumentException.class, () -> heard.note("x".repeat(257)));
    }

    @Test
    void waitsOfAnySizeAreTaken() throws Exception {
        assertTrue(lock.tryLock(Long.MAX_VALUE, TimeUnit.DAYS));
        assertFalse(remote.getLock(name).tryLock(Long.MIN_VALUE, TimeUnit.DAYS));
        assertTrue(client.getLock(name + "b").acquire(ChronoUnit.FOREVER.getDuration()).isHeld());
    }

    @Test
    void thousandsOfVirtualThreadsTakeTurns() throws Exception {
        assumeTrue(Runtime.version().feature() >= 21);
        ExecutorService pool = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        AtomicInteger inside = new AtomicInteger();
        Callable<Integer> turn = () -> {
            assertTrue(VirtualThreads.isVirtual(Thread.currentThread()));
            lock.lock();
            try {
                inside.incrementAndGet();
                Thread.yield();
                return inside.getAndDecrement();
            } finally {
                lock.unlock();
            }
        };
        for (Future<Integer> seen : pool.invokeAll(Collections.nCopies(3000, turn))) {
            assertEquals(1, seen.get());
        }
        pool.shutdown();
    }
}

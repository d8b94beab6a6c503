package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Locks that no thread owns: permits, and those taken asynchronously. */
class HandleTest extends FleetTest {
    @Test
    void eachAcquisitionTakesAnotherPermitWhichAnyThreadMayClose() throws Exception {
        LockdSemaphore semaphore = client.getSemaphore(name, 2);
        LockHandle first = semaphore.acquire();
        assertEquals(1, semaphore.availablePermits());
        assertNotEquals(first.token(), semaphore.tryAcquire().orElseThrow().token());
        assertEquals(Optional.empty(), remote.getSemaphore(name, 2).tryAcquire());
        assertThrows(LockBusyException.class, () -> semaphore.acquire(Duration.ofMillis(10)));
        Future<LockHandle> third = remote.getSemaphore(name, 2).acquireAsync();
        onOtherThread(Executors.callable(first::close));
        assertTrue(third.get().isHeld());
    }

    @Test
    void anotherNumberOfPermitsIsAConflict() throws Exception {
        client.getSemaphore(name, 2).acquire();
        assertEquals("conflict", assertThrows(LockdException.class, client.getSemaphore(name, 3)::tryAcquire).code());
    }

    @Test
    void expiredPermitComesBack() throws Exception {
        LockHandle permit = client.getSemaphore(name, 1, heard.lease(Duration.ofSeconds(2))).acquire();
        assertTrue(remote.getSemaphore(name, 1).acquire().token() > permit.token());
        assertThrows(LockLostException.class, permit::close);
    }

    @Test
    void asynchronousCallsOfOneThreadTakeTurns() throws Exception {
        LockHandle first = lock.acquireAsync().get();
        assertFalse(lock.isHeldByCurrentThread());
        assertInstanceOf(LockBusyException.class, failureOf(lock.acquireAsync(Duration.ZERO)));
        Future<LockHandle> second = lock.acquireAsync();
        first.closeAsync().get();
        assertTrue(second.get().token() > first.token());
    }

    @Test
    void cancelledOrTimedOutFutureLeavesTheQueue() throws Exception {
        lock.lock();
        CompletableFuture<LockHandle> cancelled = lock.acquireAsync();
        CompletableFuture<LockHandle> timedOut = lock.acquireAsync();
        HERE.awaitWaiters(name, 2);
        cancelled.cancel(false);
        assertInstanceOf(TimeoutException.class, failureOf(timedOut.orTimeout(1, TimeUnit.MILLISECONDS)));
        HERE.awaitWaiters(name, 0);
        lock.unlock();
        assertFreed(name);
    }

    @Test
    void cancelThatRacesTheGrantLeavesNothingHeldOrKept() throws Exception {
        LockdLock kept = client.getLock(name, LockOptions.defaults().keep(HOUR));
        for (int round = 0; round < 200; round++) {
            CompletableFuture<LockHandle> future = kept.acquireAsync();
            LockSupport.parkNanos(round * 5000L);
            if (!future.cancel(false)) {
                future.get().waiveKeep();
                future.get().close();
            }
        }
        assertFreed(name);
    }

    @Test
    void callbackThatBlocksHoldsUpNothing() throws Exception {
        lock.lock();
        CompletableFuture<Boolean> nested = lock.acquireAsync().thenApply(held -> client.getLock(name + "b").tryLock());
        lock.unlock();
        assertTrue(nested.get());
    }

    @Test
    void moreRequestsThanTheSocketTakesAreAllAnswered() throws Exception {
        try (Host host = Host.alone(REDIS); LockdClient own = host.connect()) {
            host.signal("STOP");
            List<CompletableFuture<LockHandle>> futures = IntStream.range(0, 1000)
                    .mapToObj(i -> own.getLock(i + "x".repeat(1000)).acquireAsync()).toList();
            host.signal("CONT");
            for (CompletableFuture<LockHandle> future : futures) {
                assertTrue(future.get().isHeld());
            }
        }
    }
}

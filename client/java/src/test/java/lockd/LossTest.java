package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class LossTest extends FleetTest {
    @Test
    void lossInterruptsOneLongCall() {
        lock.lock();
        spawn(() -> THERE.ask("BREAK " + name));
        assertThrows(InterruptedException.class, () -> Thread.sleep(HOUR.toMillis()));
        assertEquals("broken", assertThrows(LockLostException.class, lock::unlock).reason());
    }

    @Test
    void lostLockIsRefusedAndKeptUntilItsLastUnlock() throws Exception {
        client.getLock(name, heard).lock();
        lock.lock();
        breakLock(name);
        assertEquals(lock.token(), loss.get().token());
        assertFalse(Thread.currentThread().isInterrupted());
        assertThrows(LockLostException.class, lock::tryLock);
        assertThrows(LockLostException.class, lock::unlock);
        assertTaken(name);
        assertThrows(LockLostException.class, lock::unlock);
        assertFreed(name);
    }

    @Test
    void interruptIsClearedOnceEveryLostLockIsUnlocked() throws Exception {
        LockdLock second = client.getLock(name + "b");
        lock.lock();
        second.lock();
        spawn(() -> THERE.ask("BREAK " + name) + THERE.ask("BREAK " + name + "b"));
        Rig.awaitInterrupt();
        while (lock.isHeldByCurrentThread() || second.isHeldByCurrentThread()) {
            Thread.yield();
        }
        assertThrows(LockLostException.class, lock::unlock);
        assertTrue(Thread.currentThread().isInterrupted());
        assertThrows(LockLostException.class, second::unlock);
        assertFalse(Thread.interrupted());
    }

    @Test
    void earlierInterruptIsNotCleared() {
        lock.lock();
        Thread.currentThread().interrupt();
        spawn(() -> THERE.ask("BREAK " + name));
        while (lock.isHeldByCurrentThread()) {
            Thread.yield();
        }
        assertThrows(LockLostException.class, lock::unlock);
        assertTrue(Thread.interrupted());
    }

    @Test
    void closingTheClientTellsHoldersAndEndsWaits() throws Exception {
        lock.lock();
        Future<?> waiter = spawn(lock::acquire);
        HERE.awaitWaiters(name, 1);
        spawn(Executors.callable(client::close));
        Rig.awaitInterrupt();
        assertEquals("closed", assertThrows(LockLostException.class, lock::unlock).reason());
        assertInstanceOf(IllegalStateException.class, failureOf(waiter));
        assertThrows(IllegalStateException.class, lock::tryLock);
        assertFreed(name);
    }

    @Test
    void suspendPastTheDeadlineIsALossButAStepOfTheWallClockIsNot() throws Exception {
        AtomicLong stepped = new AtomicLong();
        AtomicLong suspended = new AtomicLong();
        Clock clock = new Clock(System::nanoTime,
                () -> System.currentTimeMillis() + stepped.get() + suspended.get() / Clock.MILLISECOND,
                () -> OptionalLong.of(Clock.readUptime().orElseThrow() + suspended.get()));
        try (LockdClient laptop = new LockdClient(HERE.socket, clock)) {
            LockHandle held = laptop.getLock(name, heard).acquire();
            stepped.set(HOUR.toMillis());
            assertTrue(held.isHeld());
            suspended.set(HOUR.toNanos());
            assertEquals(Duration.ZERO, loss.get().timeLeft());
            assertThrows(LockLostException.class, held::check);
        }
    }

    @Test
    void grantThatIsOlderThanItsValidityIsCheckedBeforeItIsUsed() throws Exception {
        AtomicLong lead = new AtomicLong();
        Clock clock = new Clock(() -> System.nanoTime() + lead.get(), System::currentTimeMillis, OptionalLong::empty);
        try (Host host = Host.alone(REDIS); LockdClient own = new LockdClient(host.socket, clock)) {
            host.signal("STOP");
            Future<LockHandle> late = own.getLock(name).acquireAsync();
            lead.set(HOUR.toNanos());
            host.signal("CONT");
            assertTrue(late.get().isHeld());
        }
    }

    @Test
    void renewalOutlastsTheDaemonsLease() throws Exception {
        try (Host host = Host.alone(REDIS, "--lease", "4s"); LockdClient own = host.connect()) {
            LockHandle renewed = own.getLock("renewed").acquireAsync().get();
            LockHandle fixed = own.getLock("fixed", LockOptions.defaults().lease(HOUR)).acquireAsync().get();
            own.getLock("timer", heard).lock(5, TimeUnit.SECONDS);
            assertEquals("expired", loss.get().reason());
            assertTrue(renewed.isHeld());
            assertTrue(fixed.isHeld());
        }
    }

    @Test
    void frozenDaemonInterruptsTheHolder() throws Exception {
        try (Host host = Host.alone(REDIS, "--lease", "4s"); LockdClient own = host.connect()) {
            LockHandle held = own.getLock(name).acquire();
            host.signal("STOP");
            Rig.awaitInterrupt();
            assertEquals("unreachable", assertThrows(LockLostException.class, held::close).reason());
        }
    }

    @Test
    void missingDaemonIsUnavailable() throws Exception {
        Path nowhere = Rig.folder().resolve("sock");
        String message = assertThrows(LockdUnavailableException.class, () -> LockdClient.connect(nowhere)).getMessage();
        assertTrue(message.contains(nowhere.toString()), message);
    }
}

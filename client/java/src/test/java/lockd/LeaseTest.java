package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class LeaseTest extends FleetTest {
    @Test
    void timeLeftCanBeRead() {
        lock.lock(1, TimeUnit.HOURS);
        Duration left = lock.remainingLease().orElseThrow();
        assertTrue(left.compareTo(HOUR.dividedBy(2)) > 0 && left.compareTo(HOUR) <= 0, left.toString());
        lock.unlock();
        lock.lock(-1, TimeUnit.SECONDS);
        assertEquals(Optional.empty(), lock.remainingLease());
    }

    @Test
    void reentryAndExtendLengthenALeaseButNeverShortenIt() throws Exception {
        lock.lock(1, TimeUnit.MINUTES);
        assertTrue(lock.tryLock(0, 60, TimeUnit.MINUTES));
        lock.lock(1, TimeUnit.MILLISECONDS);
        lock.unlock();
        lock.unlock();
        assertTrue(lock.remainingLease().orElseThrow().toMinutes() > 30);
        lock.extend(Duration.ofDays(2));
        assertTrue(lock.remainingLease().orElseThrow().toHours() > 24);
    }

    @Test
    void renewedLockStaysRenewed() {
        lock.lock();
        lock.lock(1, TimeUnit.MILLISECONDS);
        lock.extend(HOUR);
        assertEquals(Optional.empty(), lock.remainingLease());
    }

    @Test
    void expiryInterruptsTheHolderAndLetsTheNextIn() throws Exception {
        lock.lock(2, TimeUnit.SECONDS);
        assertThrows(InterruptedException.class, () -> Thread.sleep(HOUR.toMillis()));
        assertFalse(lock.isHeldByCurrentThread());
        assertEquals(Optional.of(Duration.ZERO), lock.remainingLease());
        assertThrows(LockLostException.class, () -> lock.extend(HOUR));
        remote.getLock(name).lock();
        assertEquals("expired", assertThrows(LockLostException.class, lock::unlock).reason());
        assertFalse(lock.tryLock());
    }

    @Test
    void expiredLockCanSimplyBeTakenAgain() throws Exception {
        LockHandle first = client.getLock(name, LockOptions.defaults().lease(Duration.ofSeconds(2))).acquire();
        Rig.awaitInterrupt();
        assertTrue(lock.tryLock(1, TimeUnit.MINUTES));
        assertTrue(lock.token() > first.token());
        assertThrows(LockLostException.class, first::close);
        assertEquals(1, lock.getHoldCount());
        assertTaken(name);
        lock.unlock();
        assertFreed(name);
    }

    @Test
    void leasesThatAreLeftToRunOutUseUpNoLimit() throws Exception {
        try (Host host = Host.alone(REDIS, "--max-user-locks", "1"); LockdClient own = host.connect()) {
            own.getLock("a", heard).lock(2, TimeUnit.SECONDS);
            assertEquals("limit", assertThrows(LockdException.class, own.getLock("b")::tryLock).code());
            loss.get();
            Rig.await(() -> host.ask("TRY b").startsWith("OK"));
        }
    }
}

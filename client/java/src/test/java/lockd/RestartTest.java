package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Restarts of the daemon, beyond the conformance suite's. */
class RestartTest extends FleetTest {
    @Test
    void everyKindOfHoldAndWaitCarriesOn() throws Exception {
        try (Host host = Host.alone(REDIS); LockdClient own = host.connect()) {
            LockHandle both = own.getMultiLock("a", "b").acquire();
            LockHandle permit = own.getSemaphore("permits", 1).acquire();
            LockHandle fixed = own.getLock("fixed", heard.lease(Duration.ofMinutes(1))).acquire();
            LockdReadWriteLock shared = own.getReadWriteLock("shared");
            shared.writeLock().lock();
            shared.readLock().lock();
            Future<LockHandle> waiter = own.getSemaphore("permits", 1).acquireAsync();
            host.kill();
            shared.writeLock().unlock();
            host.start();
            fixed.extend(HOUR);
            assertTrue(fixed.remainingLease().orElseThrow().toMinutes() > 30);
            assertTrue(host.ask("LOCK shared mode=shared wait=20s").startsWith("OK"));
            for (String held : List.of("a", "b", "fixed", "shared", "permits limit=1")) {
                assertEquals("BUSY", host.ask("TRY " + held), held);
            }
            both.close();
            permit.close();
            assertTrue(waiter.get().token() > permit.token());
            shared.readLock().unlock();
        }
    }

    @Test
    void busyThreadsNeverOverlapOrFailWhereverTheCrashFalls() throws Exception {
        try (Host host = Host.alone(REDIS); LockdClient first = host.connect(); LockdClient second = host.connect()) {
            AtomicInteger inside = new AtomicInteger();
            AtomicLong turns = new AtomicLong();
            AtomicBoolean stop = new AtomicBoolean();
            List<Future<Object>> workers = Stream.of(first, first, first, second, second).map(own -> spawn(() -> {
                while (!stop.get()) {
                    try (LockHandle held = own.getLock(name).acquire()) {
                        assertEquals(1, inside.incrementAndGet());
                        turns.incrementAndGet();
                        held.check();
                        inside.decrementAndGet();
                    }
                }
                return null;
            })).toList();
            for (int crash = 0; crash < 10; crash++) {
                host.kill();
                host.start();
                long enough = turns.get() + 20;
                Rig.await(() -> turns.get() > enough || workers.stream().anyMatch(Future::isDone));
            }
            stop.set(true);
            for (Future<Object> worker : workers) {
                worker.get();
            }
            assertTrue(host.ask("LOCK " + name + " wait=20s").startsWith("OK"));
        }
    }

    @Test
    void waitThatEndsWhileTheDaemonIsAwayLeavesNothing() throws Exception {
        try (Host host = Host.alone(REDIS); LockdClient own = host.connect()) {
            own.getLock(name).lock();
            Future<LockHandle> cancelled = own.getLock(name).acquireAsync();
            host.awaitWaiters(name, 1);
            host.kill();
            cancelled.cancel(false);
            assertInstanceOf(LockdUnavailableException.class,
                    failureOf(own.getLock(name).acquireAsync(Duration.ofMillis(10))));
            own.getLock(name).unlock();
            host.start();
            assertTrue(host.ask("LOCK " + name + " wait=20s").startsWith("OK"));
        }
    }

    @Test
    void anotherDaemonOnTheSocketIsALoss() throws Exception {
        try (Host host = Host.alone(REDIS); Host stranger = Host.alone(REDIS)) {
            Path link = Files.createSymbolicLink(Rig.folder().resolve("sock"), host.socket);
            try (LockdClient own = LockdClient.connect(link)) {
                LockHandle held = own.getLock(name, heard).acquire();
                Files.delete(link);
                Files.createSymbolicLink(link, stranger.socket);
                host.kill();
                assertEquals("taken", loss.get().reason());
                assertThrows(LockLostException.class, held::close);
                assertTrue(own.getLock(name).tryLock());
            }
        }
    }

    /** Among so many clients, some use the same file as this one. */
    @Test
    void closingOtherClientsLeavesThisOneMarkedAsAlive() throws Exception {
        try (Host host = Host.alone(REDIS); LockdClient own = host.connect()) {
            own.getLock(name).lock();
            for (int i = 0; i < 150; i++) {
                host.connect().close();
            }
            System.gc();
            assertEquals(1, lockedBytesIn(Path.of(host.socket + ".alive")));
        }
    }

    /** Goes by this process's descriptors, since opening those files and closing them would drop its locks. */
    private static long lockedBytesIn(Path folder) throws IOException {
        Path real = folder.toRealPath();
        long count = 0;
        for (String number : new File("/proc/self/fd").list()) {
            try {
                if (Files.readSymbolicLink(Path.of("/proc/self/fd", number)).startsWith(real)) {
                    count += Files.readString(Path.of("/proc/self/fdinfo", number)).lines()
                            .filter(line -> line.startsWith("lock:")).count();
                }
            } catch (NoSuchFileException e) {
                // Another test has closed it.
            }
        }
        return count;
    }
}

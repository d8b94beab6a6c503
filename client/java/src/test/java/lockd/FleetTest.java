package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;

/** Two hosts that all tests share, and for each test a client on both and a name of its own. */
abstract class FleetTest {
    static final Duration HOUR = Duration.ofHours(1);
    /** Shorter than the daemons' lease, so that a lock which merely ran out does not pass for released. */
    static final Duration SOON = Duration.ofSeconds(20);
    static final Host.Redis REDIS = make(Host.Redis::new);
    static final Host HERE = make(() -> new Host(REDIS, "shared"));
    static final Host THERE = make(() -> new Host(REDIS, "shared"));

    final String name = UUID.randomUUID().toString();
    final LockdClient client = HERE.connect();
    final LockdClient remote = THERE.connect();
    final LockdLock lock = client.getLock(name);
    final CompletableFuture<LockLostException> loss = new CompletableFuture<>();
    final LockOptions heard = LockOptions.defaults().onLost(loss::complete);

    private static <T> T make(Callable<T> maker) {
        try {
            return maker.call();
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    @AfterEach
    void closeClients() {
        client.close();
        remote.close();
    }

    /** Cancelling the future interrupts the thread. */
    static <T> Future<T> spawn(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static <T> T onOtherThread(Callable<T> work) throws Exception {
        return spawn(work).get();
    }

    static Throwable failureOf(Future<?> future) {
        return assertThrows(ExecutionException.class, future::get).getCause();
    }

    void assertTaken(String taken) {
        assertEquals(LockBusyException.class, failureOf(remote.getLock(taken).acquireAsync(Duration.ZERO)).getClass());
    }

    void assertFreed(String freed) throws Exception {
        try (LockHandle held = remote.getLock(freed).acquireAsync(SOON).get()) {
            assertTrue(held.isHeld());
        }
    }

    void breakLock(String broken) throws Exception {
        onOtherThread(() -> THERE.ask("BREAK " + broken));
    }
}

package lockd;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * A fixed number of permits across all hosts, served in order. A permit comes back when its holder dies.
 *
 * <p>Each call takes another permit, which any thread may close. Its loss interrupts the thread that took it, so
 * give {@link LockOptions#onLost} if permits are handed on.
 */
public final class LockdSemaphore {
    private final Connection connection;
    private final Request request;
    private final int permits;

    LockdSemaphore(Connection connection, Request request, int permits) {
        this.connection = connection;
        this.request = request;
        this.permits = permits;
    }

    /** Waits for a permit for as long as it takes. */
    public LockHandle acquire() throws InterruptedException {
        return LockHandle.acquire(connection, request, Clock.NEVER).orElseThrow();
    }

    /**
     * Waits for a permit.
     *
     * @throws LockBusyException if the wait runs out
     */
    public LockHandle acquire(Duration wait) throws InterruptedException {
        return tryAcquire(wait).orElseThrow(() -> new LockBusyException(request.describe()));
    }

    /** Takes a permit if one is free. */
    public Optional<LockHandle> tryAcquire() {
        Acquire call = new Acquire(request, 0, null, Thread.currentThread());
        connection.call(List.of(call));
        return LockHandle.of(connection, call);
    }

    /** Waits for a permit. Empty if the wait runs out. */
    public Optional<LockHandle> tryAcquire(Duration wait) throws InterruptedException {
        return LockHandle.acquire(connection, request, Clock.nanos(wait));
    }

    /** See {@link LockdLock#acquireAsync()}. */
    public CompletableFuture<LockHandle> acquireAsync() {
        return LockHandle.acquireAsync(connection, request, Clock.NEVER);
    }

    /** See {@link LockdLock#acquireAsync(Duration)}. */
    public CompletableFuture<LockHandle> acquireAsync(Duration wait) {
        return LockHandle.acquireAsync(connection, request, Clock.nanos(wait));
    }

    /** How many are free. For monitoring: the answer takes about 150 ms. */
    public int availablePermits() {
        Show call = new Show(request.names().get(0), mode -> true);
        connection.call(List.of(call));
        return (int) Math.max(permits - call.taken(), 0);
    }

    @Override
    public String toString() {
        return "LockdSemaphore[" + request.describe() + request.mode() + "]";
    }
}

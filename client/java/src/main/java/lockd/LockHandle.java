package lockd;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;

/**
 * A lock or a permit that has been taken, for try-with-resources.
 *
 * <p>A handle from {@link LockdLock#acquire} is one entry of its thread's lock, and that thread must close it. Any
 * other is a holder of its own, which any thread may close.
 */
public final class LockHandle implements AutoCloseable {
    private final Connection connection;
    private final List<Hold> holds;
    private final Thread owner;
    private final Runnable exit;
    private final AtomicBoolean closed = new AtomicBoolean();

    /** One entry of a thread's lock, which {@code exit} undoes. */
    LockHandle(Connection connection, List<Hold> holds, Runnable exit) {
        this.connection = connection;
        this.holds = holds;
        this.exit = exit;
        owner = exit == null ? null : Thread.currentThread();
    }

    /** Takes a lock that no thread owns. Empty if it is busy. */
    static Optional<LockHandle> acquire(Connection connection, Request request, long wait)
            throws InterruptedException {
        Acquire call = new Acquire(request, wait, null, Thread.currentThread());
        connection.callInterruptibly(call);
        return of(connection, call);
    }

    static Optional<LockHandle> of(Connection connection, Acquire call) {
        return call.holds().isEmpty() ? Optional.empty() : Optional.of(new LockHandle(connection, call.holds(), null));
    }

    static CompletableFuture<LockHandle> acquireAsync(Connection connection, Request request, long wait) {
        Acquire call = new Acquire(request, wait, null, null);
        AtomicReference<LockHandle> granted = new AtomicReference<>();
        CompletableFuture<LockHandle> future = new CompletableFuture<>();
        connection.callAsync(call, future, () -> {
            granted.set(of(connection, call).orElseThrow(() -> new LockBusyException(request.describe())));
            return granted.get();
        });
        // Whoever cancels the future, or completes it in another way, will never close the handle.
        future.whenComplete((handle, failure) -> {
            if (handle == null || handle != granted.get()) {
                connection.update(call::abandon);
            }
        });
        return future;
    }

    /** The fencing token, to pass to whatever the work writes to. With several names, that of the first. */
    public long token() {
        return holds.get(0).token;
    }

    /** A token for each name, in the order given. */
    public List<Long> tokens() {
        return holds.stream().map(hold -> hold.token).toList();
    }

    /** Whether it is neither lost nor closed. */
    public boolean isHeld() {
        return !closed.get() && connection.get(now -> holds.stream().allMatch(hold -> hold.isCertain(now)));
    }

    /**
     * Returns how long the lock is certain even if the daemon is never heard from again. It does not ask the daemon.
     *
     * @throws LockLostException if it is lost
     */
    public Duration check() {
        return Duration.ofNanos(connection.get(now -> {
            long left = Clock.NEVER;
            for (Hold hold : holds) {
                boolean certain = hold.isCertain(now);
                if (hold.isLost()) {
                    throw hold.loss(now);
                }
                if (!certain || closed.get()) {
                    throw new IllegalMonitorStateException("the lock has been released");
                }
                left = Math.min(left, hold.timeLeft(now));
            }
            return left;
        }));
    }

    /** The time left of a fixed lease, which is zero once the lock is lost or released. Empty with no such lease. */
    public Optional<Duration> remainingLease() {
        return connection.get(now -> holds.stream().filter(Hold::isFixed)
                .map(hold -> Duration.ofNanos(hold.leaseLeft(now))).min(Duration::compareTo));
    }

    /**
     * Makes a fixed lease last at least this long from now. A lock that is renewed needs no such thing, and stays so.
     *
     * @throws LockLostException if it is lost
     */
    public void extend(Duration lease) {
        long nanos = LockOptions.leaseNanos(lease);
        check();
        connection.call(connection.get(now -> holds.stream().filter(hold -> hold.leaseLeft(now) < nanos)
                .filter(Hold::isFixed).map(hold -> new Extend(hold, nanos)).toList()));
    }

    /** Makes the release lift the {@linkplain LockOptions#keep keep}, so that another host may retry failed work. */
    public void waiveKeep() {
        connection.update(now -> holds.forEach(hold -> hold.waiveKeep = true));
    }

    /**
     * Releases it. A second call does nothing.
     *
     * @throws LockLostException if it was lost, so that the work may not have been alone
     */
    @Override
    public void close() {
        if (owner != null && owner != Thread.currentThread()) {
            throw new IllegalMonitorStateException("this lock belongs to the thread " + owner.getName());
        }
        if (closed.getAndSet(true)) {
            return;
        }
        if (exit != null) {
            exit.run();
        } else {
            connection.call(holds.stream().map(Release::new).toList());
        }
    }

    /** As {@link #close}, without waiting for the daemon; but a thread's own lock is closed before this returns. */
    public CompletableFuture<Void> closeAsync() {
        if (owner != null) {
            try {
                close();
            } catch (IllegalMonitorStateException e) {
                return CompletableFuture.failedFuture(e);
            }
        }
        if (closed.getAndSet(true)) {
            return CompletableFuture.completedFuture(null);
        }
        return CompletableFuture.allOf(holds.stream().map(this::releaseAsync).toArray(CompletableFuture<?>[]::new));
    }

    private CompletableFuture<Void> releaseAsync(Hold hold) {
        CompletableFuture<Void> future = new CompletableFuture<>();
        connection.callAsync(new Release(hold), future, () -> null);
        return future;
    }
}

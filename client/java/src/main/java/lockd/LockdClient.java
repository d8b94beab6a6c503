package lockd;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/**
 * A connection to this host's daemon, for all threads of a program to share.
 *
 * <p>It keeps its locks and its waits through a restart of the daemon. Its one thread does not keep the JVM alive.
 * A name is 1 to 1024 bytes of UTF-8 without NUL; any other gets {@link IllegalArgumentException}.
 */
public final class LockdClient implements AutoCloseable {
    private static final String DEFAULT_SOCKET = "/run/lockd/lockd.sock";
    private static final int MOST_PERMITS = 100_000;
    /** The daemon's default lease, which is the longest that grants pause after Redis has lost its data. */
    private static final long RECOVERY = 30 * Clock.SECOND;
    private static final long RECOVERY_POLL = 100 * Clock.MILLISECOND;

    private final Clock clock;
    private final Connection connection;
    private final ThreadLocal<ThreadHolds> threads;

    /**
     * Work to do under a lock.
     *
     * @param <E> what it may throw
     */
    @FunctionalInterface
    public interface Job<E extends Exception> {
        /** Does the work. The handle has the token. */
        void run(LockHandle held) throws E;
    }

    LockdClient(Path socket, Clock clock) {
        this.clock = clock;
        connection = new Connection(socket, clock);
        threads = ThreadLocal.withInitial(() -> new ThreadHolds(connection));
    }

    /**
     * Connects to {@code $LOCKD_SOCKET}, or else to {@code /run/lockd/lockd.sock}.
     *
     * @throws LockdUnavailableException if no daemon listens there
     */
    public static LockdClient connect() {
        String path = System.getenv("LOCKD_SOCKET");
        return connect(Path.of(path == null || path.isEmpty() ? DEFAULT_SOCKET : path));
    }

    /** As {@link #connect()}, to this socket. */
    public static LockdClient connect(Path socket) {
        return new LockdClient(socket, Clock.SYSTEM);
    }

    /** An exclusive lock. */
    public LockdLock getLock(String name) {
        return getLock(name, LockOptions.defaults());
    }

    /** An exclusive lock on these terms. */
    public LockdLock getLock(String name, LockOptions options) {
        return getMultiLock(List.of(name), options);
    }

    /** An exclusive lock on up to 64 names: all or none, with no deadlock whatever their order. */
    public LockdLock getMultiLock(String... names) {
        return getMultiLock(List.of(names), LockOptions.defaults());
    }

    /** As {@link #getMultiLock(String...)}, on these terms. */
    public LockdLock getMultiLock(List<String> names, LockOptions options) {
        return lock(names, Request.EXCLUSIVE, options, mode -> true);
    }

    /** A read-write lock. */
    public LockdReadWriteLock getReadWriteLock(String name) {
        return getReadWriteLock(name, LockOptions.defaults());
    }

    /** A read-write lock on these terms. */
    public LockdReadWriteLock getReadWriteLock(String name, LockOptions options) {
        return getReadWriteLock(List.of(name), options);
    }

    /** A read-write lock whose readers and writers take all of these names or none. */
    public LockdReadWriteLock getReadWriteLock(List<String> names, LockOptions options) {
        return new LockdReadWriteLock(lock(names, Request.SHARED, options, "shared"::equals),
                lock(names, Request.EXCLUSIVE, options, "exclusive"::equals));
    }

    /** A semaphore. All who use the name must give the same number of permits. */
    public LockdSemaphore getSemaphore(String name, int permits) {
        return getSemaphore(name, permits, LockOptions.defaults());
    }

    /** A semaphore whose permits have these terms. */
    public LockdSemaphore getSemaphore(String name, int permits, LockOptions options) {
        if (permits < 1 || permits > MOST_PERMITS) {
            throw new IllegalArgumentException("a semaphore has 1 to " + MOST_PERMITS + " permits, not " + permits);
        }
        return new LockdSemaphore(connection, Request.of(List.of(name), " limit=" + permits, options), permits);
    }

    /**
     * Runs the job on this thread, unless it is running anywhere or was started within the period.
     *
     * <p>A job that throws has still had its turn, unless it called {@link LockHandle#waiveKeep}. A loss interrupts
     * it. So that a short outage does not make every host skip a turn, this waits up to 30 s, or the period if that is
     * shorter, for the daemon to be able to grant locks.
     *
     * @return whether the job ran
     * @throws LockLostException if the lock was lost before the job ended
     */
    public <E extends Exception> boolean runOnce(String name, Duration period, Job<E> job)
            throws E, InterruptedException {
        return runOnce(name, period, LockOptions.defaults(), job);
    }

    /** As {@link #runOnce(String, Duration, Job)}, on these terms. The period takes the place of their keep. */
    public <E extends Exception> boolean runOnce(String name, Duration period, LockOptions options, Job<E> job)
            throws E, InterruptedException {
        Request request = Request.of(List.of(name), Request.EXCLUSIVE, options.keep(period));
        Optional<LockHandle> turn = tryThroughOutage(request, Math.min(Clock.nanos(period), RECOVERY));
        if (turn.isEmpty()) {
            return false;
        }
        try (LockHandle held = turn.get()) {
            job.run(held);
        }
        return true;
    }

    /** Releases all locks and ends all waits. Other threads that still hold a lock are told of its loss. */
    @Override
    public void close() {
        connection.close();
    }

    private LockdLock lock(List<String> names, String mode, LockOptions options, Predicate<String> lockedModes) {
        return new LockdLock(connection, threads, Request.of(names, mode, options), lockedModes);
    }

    private Optional<LockHandle> tryThroughOutage(Request request, long patience) throws InterruptedException {
        long end = clock.now() + patience;
        while (true) {
            try {
                return LockHandle.acquire(connection, request, 0);
            } catch (LockdUnavailableException e) {
                if (clock.now() >= end) {
                    throw e;
                }
                TimeUnit.NANOSECONDS.sleep(RECOVERY_POLL);
            }
        }
    }
}

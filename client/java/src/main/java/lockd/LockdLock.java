package lockd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.function.Predicate;

/**
 * A fair, re-entrant lock across all hosts, on one name or several. It belongs to the thread that took it.
 *
 * <p>The object has no state of its own: threads may share it, and two from one client for one name are one lock.
 *
 * <p>By default a loss interrupts the holding thread. From then on each {@link #unlock} and each re-entry throws
 * {@link LockLostException}, and the last {@code unlock} clears the interrupt. But a lock whose fixed lease has run out
 * can simply be taken again. Any call that takes the lock may throw {@link LockdUnavailableException}; a result of
 * {@code false} always means that the lock is taken.
 */
public final class LockdLock implements Lock {
    private final Connection connection;
    private final ThreadLocal<ThreadHolds> threads;
    private final Request request;
    private final boolean shared;
    private final Predicate<String> lockedModes;

    /** How an acquisition waits: E is what an interrupt causes. */
    private interface Waiting<E extends Exception> {
        void call(Acquire call) throws E;
    }

    LockdLock(Connection connection, ThreadLocal<ThreadHolds> threads, Request request,
            Predicate<String> lockedModes) {
        this.connection = connection;
        this.threads = threads;
        this.request = request;
        this.lockedModes = lockedModes;
        shared = request.isShared();
    }

    /** Waits for as long as it takes, through interrupts and while the daemon or Redis is away. */
    @Override
    public void lock() {
        enter(request.options(), Clock.NEVER, this::callUninterruptibly);
    }

    /** Takes it with a fixed lease, or lengthens the one that this thread has. A negative lease stands for none. */
    public void lock(long lease, TimeUnit unit) {
        enter(withLease(lease, unit), Clock.NEVER, this::callUninterruptibly);
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        enterInterruptibly(request.options(), Clock.NEVER);
    }

    /** As {@link #lock(long, TimeUnit)}, unless the thread is interrupted. */
    public void lockInterruptibly(long lease, TimeUnit unit) throws InterruptedException {
        enterInterruptibly(withLease(lease, unit), Clock.NEVER);
    }

    @Override
    public boolean tryLock() {
        return enter(request.options(), 0, this::callUninterruptibly);
    }

    @Override
    public boolean tryLock(long wait, TimeUnit unit) throws InterruptedException {
        return enterInterruptibly(request.options(), unit.toNanos(wait));
    }

    /** As {@link #tryLock(long, TimeUnit)}, with a lease as for {@link #lock(long, TimeUnit)}. */
    public boolean tryLock(long wait, long lease, TimeUnit unit) throws InterruptedException {
        return enterInterruptibly(withLease(lease, unit), unit.toNanos(wait));
    }

    /**
     * Undoes one entry. A writer that also reads becomes a reader at its last, with no gap.
     *
     * @throws LockLostException if the lock was lost, so that the work may not have been alone
     * @throws IllegalMonitorStateException if this thread has not taken it
     */
    @Override
    public void unlock() {
        threads.get().exit(entered(), shared);
    }

    /** As {@link #lockInterruptibly()}, for try-with-resources. */
    public LockHandle acquire() throws InterruptedException {
        lockInterruptibly();
        return handle();
    }

    /**
     * As {@link #tryLock(long, TimeUnit)}, for try-with-resources.
     *
     * @throws LockBusyException if the wait runs out
     */
    public LockHandle acquire(Duration wait) throws InterruptedException {
        if (!enterInterruptibly(request.options(), Clock.nanos(wait))) {
            throw new LockBusyException(request.describe());
        }
        return handle();
    }

    /**
     * Takes the lock for a handle, not for a thread, so it is never a re-entry and its loss interrupts nobody: see
     * {@link LockOptions#onLost}. Cancelling this very future, or timing it out, ends the wait and leaves nothing held.
     */
    public CompletableFuture<LockHandle> acquireAsync() {
        return LockHandle.acquireAsync(connection, request, Clock.NEVER);
    }

    /** As {@link #acquireAsync()}, but fails with {@link LockBusyException} if the wait runs out. */
    public CompletableFuture<LockHandle> acquireAsync(Duration wait) {
        return LockHandle.acquireAsync(connection, request, Clock.nanos(wait));
    }

    /** See {@link LockHandle#token}. This and the next five calls are for the thread that has taken the lock. */
    public long token() {
        return entered().get(0).hold.token;
    }

    /** See {@link LockHandle#tokens}. */
    public List<Long> tokens() {
        return handle().tokens();
    }

    /** See {@link LockHandle#check}. */
    public Duration check() {
        return handle().check();
    }

    /** See {@link LockHandle#remainingLease}. */
    public Optional<Duration> remainingLease() {
        return handle().remainingLease();
    }

    /** See {@link LockHandle#extend}. */
    public void extend(Duration lease) {
        handle().extend(lease);
    }

    /** See {@link LockHandle#waiveKeep}. */
    public void waiveKeep() {
        handle().waiveKeep();
    }

    /** Whether this thread has taken it, and not lost it. A lost lock must still be unlocked. */
    public boolean isHeldByCurrentThread() {
        return getHoldCount() > 0;
    }

    /** How many times this thread has entered it; 0 if it is lost. */
    public int getHoldCount() {
        int count = Integer.MAX_VALUE;
        for (String name : request.names()) {
            ThreadHolds.Entry entry = threads.get().find(name);
            count = entry == null || !connection.get(entry.hold::isCertain) ? 0 : Math.min(count, entry.count(shared));
        }
        return count;
    }

    /** Whether anyone on any host holds or keeps one of its names. For monitoring: the answer takes about 150 ms. */
    public boolean isLocked() {
        if (isHeldByCurrentThread()) {
            return true;
        }
        List<Show> calls = request.names().stream().map(name -> new Show(name, lockedModes)).toList();
        connection.call(calls);
        return calls.stream().anyMatch(call -> call.taken() > 0);
    }

    /** Not supported. */
    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a distributed lock has no conditions");
    }

    @Override
    public String toString() {
        return "LockdLock[" + request.describe() + request.mode() + "]";
    }

    private LockOptions withLease(long lease, TimeUnit unit) {
        return lease < 0 ? request.options() : request.options().lease(Duration.ofNanos(unit.toNanos(lease)));
    }

    private void callUninterruptibly(Acquire call) {
        connection.call(List.of(call));
    }

    private boolean enterInterruptibly(LockOptions options, long wait) throws InterruptedException {
        // The interrupt for an expired lease goes with that lease.
        request.names().forEach(threads.get()::findUnexpired);
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        return enter(options, wait, connection::callInterruptibly);
    }

    private <E extends Exception> boolean enter(LockOptions options, long wait, Waiting<E> waiting) throws E {
        ThreadHolds mine = threads.get();
        List<String> missing = new ArrayList<>(1);
        List<ThreadHolds.Entry> entries = new ArrayList<>(1);
        for (String name : request.names()) {
            ThreadHolds.Entry entry = mine.findUnexpired(name);
            if (entry == null) {
                missing.add(name);
            } else {
                entries.add(entry);
            }
        }
        if (!entries.isEmpty() && !mayReenter(entries, options, wait)) {
            return false;
        }
        if (!missing.isEmpty()) {
            Acquire call = new Acquire(new Request(missing, request.mode(), options), wait, mine.owner,
                    Thread.currentThread());
            waiting.call(call);
            if (call.holds().isEmpty()) {
                return false;
            }
            call.holds().forEach(hold -> entries.add(mine.add(hold)));
        }
        entries.forEach(entry -> entry.add(shared, 1));
        return true;
    }

    /** Also lengthens the leases, if the options ask for that. */
    private boolean mayReenter(List<ThreadHolds.Entry> entries, LockOptions options, long wait) {
        LockHandle held = new LockHandle(connection, holdsOf(entries), null);
        held.check();
        if (!shared && entries.stream().anyMatch(entry -> entry.count(false) == 0)) {
            if (wait > Clock.LONGEST) {
                throw new IllegalStateException("a reader of " + request.describe() + " would wait for itself");
            }
            return false;
        }
        if (options.leaseNanos() > 0) {
            held.extend(Duration.ofNanos(options.leaseNanos()));
        }
        return true;
    }

    private List<ThreadHolds.Entry> entered() {
        ThreadHolds mine = threads.get();
        List<ThreadHolds.Entry> entries = new ArrayList<>(request.names().size());
        for (String name : request.names()) {
            entries.add(mine.find(name));
        }
        requireEntered(entries);
        return entries;
    }

    private void requireEntered(List<ThreadHolds.Entry> entries) {
        for (ThreadHolds.Entry entry : entries) {
            if (entry == null || entry.count(shared) == 0) {
                throw new IllegalMonitorStateException("this thread does not hold the lock " + request.describe());
            }
        }
    }

    /** It stays with these holds, even if they expire and the thread takes the names again. */
    private LockHandle handle() {
        List<ThreadHolds.Entry> entries = entered();
        return new LockHandle(connection, holdsOf(entries), () -> {
            requireEntered(entries);
            threads.get().exit(entries, shared);
        });
    }

    private static List<Hold> holdsOf(List<ThreadHolds.Entry> entries) {
        return entries.stream().map(entry -> entry.hold).toList();
    }
}

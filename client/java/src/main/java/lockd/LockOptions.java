package lockd;

import java.time.Duration;
import java.util.Objects;
import java.util.function.Consumer;

/** The terms of a lock. Immutable: each method returns a changed copy. */
public final class LockOptions {
    private static final LockOptions DEFAULTS = new LockOptions(0, 0, "", null);

    private final long lease;
    private final long keep;
    private final String note;
    private final Consumer<? super LockLostException> listener;
    private final String words;

    private LockOptions(long lease, long keep, String note, Consumer<? super LockLostException> listener) {
        this.lease = lease;
        this.keep = keep;
        this.note = note;
        this.listener = listener;
        words = (lease == 0 ? "" : " lease=" + Words.duration(lease))
                + (keep == 0 ? "" : " keep=" + Words.duration(keep))
                + (note.isEmpty() ? "" : " note=" + note);
    }

    /** The lock is renewed until it is released, and a loss interrupts the thread that took it. */
    public static LockOptions defaults() {
        return DEFAULTS;
    }

    /** Ends the lock this long after the grant. That counts as a loss. */
    public LockOptions lease(Duration duration) {
        return new LockOptions(leaseNanos(duration), keep, note, listener);
    }

    /** Keeps others out until this long after the grant, even if the lock is released sooner or its holder dies. */
    public LockOptions keep(Duration duration) {
        return new LockOptions(lease, nanos(duration, "a keep"), note, listener);
    }

    /** A text for operators, of up to 256 bytes. */
    public LockOptions note(String text) {
        return new LockOptions(lease, keep, Words.note(text), listener);
    }

    /** At a loss, calls this on another thread, once for each name, and interrupts nobody. */
    public LockOptions onLost(Consumer<? super LockLostException> callback) {
        return new LockOptions(lease, keep, note, Objects.requireNonNull(callback));
    }

    static long leaseNanos(Duration duration) {
        if (duration.isZero()) {
            throw new IllegalArgumentException("a lease cannot be zero");
        }
        return nanos(duration, "a lease");
    }

    private static long nanos(Duration duration, String what) {
        long nanos = Clock.nanos(duration);
        if (nanos < 0 || nanos > Clock.LONGEST) {
            throw new IllegalArgumentException(what + " cannot be negative or over ten years: " + duration);
        }
        return nanos;
    }

    /** 0 if the lock has no fixed lease. */
    long leaseNanos() {
        return lease;
    }

    Consumer<? super LockLostException> listener() {
        return listener;
    }

    /** The options in a request, each with a space before it. */
    String words() {
        return words;
    }
}

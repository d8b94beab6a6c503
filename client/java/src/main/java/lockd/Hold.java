package lockd;

import java.time.Duration;
import java.util.function.Consumer;

/**
 * One name that the daemon has granted, and how long that is certain. Guarded by the {@link Connection}'s mutex.
 *
 * <p>The daemon counts every hold as entered once. Re-entries are counted in {@link ThreadHolds}.
 */
final class Hold {
    /** A hold is renewed when this part of its validity has passed, and lost when that part is left. */
    private static final int RENEW_PART = 18;
    private static final int STOP_PART = 7;
    private static final long RENEW_PAUSE = 5 * Clock.MILLISECOND;

    final String name;
    final String owner;
    /** The name and the owner, as a request gives them. */
    final String subject;
    final long token;
    /** Whether the current socket's daemon has confirmed it. */
    boolean confirmed;
    /** Whether the program has let go. */
    boolean released;
    boolean waiveKeep;

    private final Session session;
    private final Thread thread;
    private final Consumer<? super LockLostException> listener;
    private final Timers.Timer timer;
    private long leaseEnd;
    private long deadline;
    private long stopAt;
    private String lossReason;
    private boolean interrupted;

    /** The thread, if any, is the one to interrupt at a loss. */
    Hold(Session session, String name, String owner, long token, Thread thread, LockOptions options) {
        this.session = session;
        this.name = name;
        this.owner = owner;
        this.token = token;
        this.thread = thread;
        subject = subject(name, owner);
        listener = options.listener();
        leaseEnd = options.leaseNanos() == 0 ? Clock.NEVER : 0;
        timer = session.timers.create(this::onTimer);
    }

    static String subject(String name, String owner) {
        return name + " owner=" + owner;
    }

    /** When a hold with this validity and no further word counts as lost. A fixed lease runs to its end. */
    static long stopTime(long from, long valid, long leaseEnd) {
        return from + valid >= leaseEnd ? leaseEnd : from + valid - valid / STOP_PART;
    }

    /** Takes in a grant. The lease is the time left of a fixed one, or {@link Reply#ABSENT}. */
    void confirm(long from, long valid, long lease) {
        if (isFixed() && lease != Reply.ABSENT) {
            leaseEnd = Math.max(leaseEnd, from + lease);
        }
        confirmed = true;
        renew(from, valid);
    }

    void renew(long from, long valid) {
        if (!confirmed || released || isLost()) {
            return;
        }
        deadline = Math.max(deadline, Math.min(from + valid, leaseEnd));
        stopAt = Math.max(stopAt, stopTime(from, valid, leaseEnd));
        timer.setNoLaterThan(stopAt);
        if (stopAt < leaseEnd) {
            session.renewBy(from + Math.max(valid / RENEW_PART, RENEW_PAUSE));
        }
    }

    private void onTimer(long now) {
        if (isCertain(now)) {
            timer.set(stopAt);
        }
    }

    /** Declares the loss if its time has come, so that the answer never depends on the background thread. */
    boolean isCertain(long now) {
        if (now >= stopAt && !released) {
            lose(now >= leaseEnd ? "expired" : "unreachable", Clock.LONGEST, now);
        }
        return !isLost() && !released;
    }

    boolean isLost() {
        return lossReason != null;
    }

    boolean isFixed() {
        return leaseEnd != Clock.NEVER;
    }

    boolean hasExpired(long now) {
        return !isCertain(now) && (now >= leaseEnd || "expired".equals(lossReason));
    }

    long timeLeft(long now) {
        return Math.max(deadline - now, 0);
    }

    long leaseLeft(long now) {
        return isCertain(now) ? leaseEnd - now : 0;
    }

    /** Tells the program, once. */
    void lose(String reason, long timeToStop, long now) {
        deadline = Math.min(deadline, now + timeToStop);
        if (isLost()) {
            return;
        }
        lossReason = reason;
        timer.set(Clock.NEVER);
        if (released) {
            return;
        }
        if (listener != null) {
            LockLostException loss = loss(now);
            session.callBack(() -> listener.accept(loss));
        } else if (thread != null && !(reason.equals("closed") && thread == Thread.currentThread())) {
            interrupted = true;
            Interrupts.send(thread);
        }
    }

    /** No loss is announced after this. */
    void release(long now) {
        released = true;
        timer.set(Clock.NEVER);
        if (now >= stopAt) {
            lose(now >= leaseEnd ? "expired" : "unreachable", Clock.LONGEST, now);
        }
        if (interrupted) {
            interrupted = false;
            Interrupts.withdraw(thread);
        }
    }

    boolean isUnreachable() {
        return "unreachable".equals(lossReason);
    }

    LockLostException loss(long now) {
        return new LockLostException(Words.decode(name), token, lossReason, Duration.ofNanos(timeLeft(now)));
    }
}

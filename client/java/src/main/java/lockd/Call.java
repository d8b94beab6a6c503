package lockd;

import java.util.function.Supplier;

/** A request, from its start to its outcome. Guarded by the {@link Connection}'s mutex until it is done. */
abstract class Call {
    /** How long the daemon may be silent, beyond any wait that was asked for. */
    static final long PATIENCE = 5 * Clock.SECOND;

    Session session;
    Timers.Timer timer;
    long tag;
    /** No later than the last sending. Deadlines count from here, as a reply may lie unread for any time. */
    long sent;
    /** Runs once the call is done and the mutex is free. */
    Runnable whenDone;

    private Supplier<RuntimeException> failure;
    private volatile boolean done;

    /** The request, without its tag. */
    abstract String line(long now);

    /** Takes the last line of the reply. The session has forgotten the call by then. */
    abstract void onReply(Reply reply, long now);

    void onRow(Reply row) {
    }

    /** Returns false if there is nothing to send. */
    boolean onStart(long now) {
        timer.set(now + PATIENCE);
        return true;
    }

    void onTimeOut(long now) {
        session.forget(this);
        fail(session.silence());
    }

    void onDisconnect() {
    }

    /** Whether to send it again on a new socket. */
    boolean isStillNeeded() {
        return true;
    }

    /** The exception is made by the thread that throws it, for the sake of its stack trace. */
    final void fail(Supplier<RuntimeException> exception) {
        if (!done) {
            failure = exception;
            finish();
        }
    }

    final void finish() {
        timer.set(Clock.NEVER);
        if (!done) {
            done = true;
            if (whenDone != null) {
                session.defer(whenDone);
            }
        }
    }

    final boolean isDone() {
        return done;
    }

    final void throwIfFailed() {
        if (failure != null) {
            throw failure.get();
        }
    }
}

package lockd;

import java.time.Duration;

/**
 * A lock is no longer certain, and never will be again. Stop the work, and then unlock.
 *
 * <p>It is an {@link IllegalMonitorStateException}, which is what {@code unlock()} throws for a lock that is not held.
 */
public final class LockLostException extends IllegalMonitorStateException {
    private static final long serialVersionUID = 1;

    private final String name;
    private final long token;
    private final String reason;
    private final Duration timeLeft;

    LockLostException(String name, long token, String reason, Duration timeLeft) {
        super("the lock " + name + " is lost: " + reason);
        this.name = name;
        this.token = token;
        this.reason = reason;
        this.timeLeft = timeLeft;
    }

    /** The lock's name. */
    public String name() {
        return name;
    }

    /** The token of the hold, or 0 if it was lost before the program got it. */
    public long token() {
        return token;
    }

    /**
     * One of the protocol's reasons, such as {@code expired} or {@code broken}, or {@code closed} if the client was.
     * {@code unreachable} also stands for a daemon that is silent or away.
     */
    public String reason() {
        return reason;
    }

    /** The most time that was left to stop in when this exception was made. */
    public Duration timeLeft() {
        return timeLeft;
    }
}

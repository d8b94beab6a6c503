package lockd;

import java.nio.file.Path;

/** The daemon cannot be reached, is silent, or cannot grant locks now. Nobody need be holding the lock. */
public final class LockdUnavailableException extends LockdException {
    private static final long serialVersionUID = 1;

    private final String reason;

    LockdUnavailableException(String reason, String message) {
        super("unavailable", message);
        this.reason = reason.isEmpty() ? "other" : reason;
    }

    static LockdUnavailableException unreachable(Path socket, String why) {
        return new LockdUnavailableException("daemon",
                "cannot reach lockd at " + socket + ": " + why + " (is lockd.service running?)");
    }

    /** {@code daemon} if it gave no answer; else its own reason, such as {@code redis} or {@code grace}. */
    public String reason() {
        return reason;
    }
}

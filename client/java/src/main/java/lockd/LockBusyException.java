package lockd;

/** Someone else still had the lock when the wait ran out. */
public final class LockBusyException extends LockdException {
    private static final long serialVersionUID = 1;

    LockBusyException(String name) {
        super("busy", "someone else has the lock " + name);
    }
}

package lockd;

/** A request failed. Busy and unavailable have subclasses, and a loss is a {@link LockLostException}. */
public class LockdException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String code;

    LockdException(String code, String message) {
        super(message);
        this.code = code;
    }

    /** {@code busy}, or one of the protocol's error codes, such as {@code unavailable} or {@code limit}. */
    public String code() {
        return code;
    }
}

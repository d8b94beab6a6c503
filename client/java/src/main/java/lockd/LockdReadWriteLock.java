package lockd;

import java.util.concurrent.locks.ReadWriteLock;

/**
 * Many readers or one writer, across all hosts, served in order.
 *
 * <p>A writer may take the read lock, and keeps it when it releases the write lock. A reader cannot take the write
 * lock: {@code tryLock} returns false, and {@code lock} throws {@link IllegalStateException} rather than hang.
 */
public final class LockdReadWriteLock implements ReadWriteLock {
    private final LockdLock readLock;
    private final LockdLock writeLock;

    LockdReadWriteLock(LockdLock readLock, LockdLock writeLock) {
        this.readLock = readLock;
        this.writeLock = writeLock;
    }

    @Override
    public LockdLock readLock() {
        return readLock;
    }

    /** The same lock as {@link LockdClient#getLock} gives for the name. */
    @Override
    public LockdLock writeLock() {
        return writeLock;
    }
}

package lockd;

import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A lock on one byte of a file beside the socket, by which a restarted daemon sees that this client is alive.
 *
 * <p>Closing any descriptor of a file drops all of the process's locks on it, so these files are never closed.
 */
final class AliveMark {
    private static final int FILES = 16;
    private static final ReentrantLock OPENING = new ReentrantLock();
    private static final Map<Object, FileChannel> OPEN = new HashMap<>();

    private final Path socket;
    private final int slot;
    private FileLock lock;

    AliveMark(Path socket, int slot) {
        this.socket = socket;
        this.slot = slot;
    }

    int slot() {
        return slot;
    }

    /** Locks the byte, again if the file has been replaced. False if that cannot be done. */
    boolean place() {
        try {
            FileChannel file = open(Path.of(socket.toRealPath() + ".alive", Integer.toString(slot % FILES)));
            if (lock == null || lock.channel() != file) {
                remove();
                lock = file.tryLock(slot, 1, true);
            }
            return lock != null;
        } catch (IOException | OverlappingFileLockException e) {
            return false;
        }
    }

    void remove() {
        try {
            if (lock != null) {
                lock.release();
            }
        } catch (IOException e) {
            // The byte is then unlocked when the process ends.
        }
        lock = null;
    }

    private static FileChannel open(Path path) throws IOException {
        OPENING.lock();
        try {
            Object identity = Files.readAttributes(path, BasicFileAttributes.class).fileKey();
            FileChannel file = OPEN.get(identity);
            if (file == null) {
                file = FileChannel.open(path);
                OPEN.put(identity, file);
                keepUntilExit(file);
            }
            return file;
        } finally {
            OPENING.unlock();
        }
    }

    /** If this class were unloaded, the collector would close the file under another class loader's clients. */
    private static void keepUntilExit(FileChannel file) {
        try {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> Reference.reachabilityFence(file), "lockd-alive"));
        } catch (IllegalStateException e) {
            // The process is ending already.
        }
    }
}

package lockd;

import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The interrupts that tell threads of a loss.
 *
 * <p>Once a thread has let go of all that it lost, the interrupt has done its job and must not hit later work.
 */
final class Interrupts {
    private static final ReentrantLock MUTEX = new ReentrantLock();
    private static final Map<Thread, Sent> SENT = new WeakHashMap<>();

    private static final class Sent {
        private int count;
        private boolean interruptedBefore;
    }

    private Interrupts() {
    }

    static void send(Thread thread) {
        MUTEX.lock();
        try {
            Sent sent = SENT.computeIfAbsent(thread, key -> new Sent());
            if (sent.count++ == 0) {
                sent.interruptedBefore = thread.isInterrupted();
            }
            thread.interrupt();
        } finally {
            MUTEX.unlock();
        }
    }

    /** Undoes one {@link #send}. */
    static void withdraw(Thread thread) {
        MUTEX.lock();
        try {
            Sent sent = SENT.get(thread);
            if (--sent.count == 0) {
                SENT.remove(thread);
                if (!sent.interruptedBefore && thread == Thread.currentThread()) {
                    Thread.interrupted();
                }
            }
        } finally {
            MUTEX.unlock();
        }
    }
}

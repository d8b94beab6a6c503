package lockd;

import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The interrupts that tell threads of a loss.
 *
 * <p>Once a thread has let go of all that it lost, the interrupt has done its job and must not hit later work.
 */
final class Interrupts {
    private static final ReentrantLock MUTEX = new ReentrantLock();
    private static final Map<Thread, Sent> SENT = new WeakHashMap<>();
    /** Interrupted threads whose flag is cleared while they wait inside this library. */
    private static final Set<Thread> HIDING = ConcurrentHashMap.newKeySet();

    private static final class Sent {
        private int count;
        private boolean interruptedBefore;
    }

    private Interrupts() {
    }

    /** Runs a wait that clears the current thread's flag and sets it again, as a contended mutex does. */
    static void during(Runnable wait) {
        Thread thread = Thread.currentThread();
        boolean hides = thread.isInterrupted() && HIDING.add(thread);
        try {
            wait.run();
        } finally {
            if (hides) {
                HIDING.remove(thread);
            }
        }
    }

    static void send(Thread thread) {
        MUTEX.lock();
        try {
            Sent sent = SENT.computeIfAbsent(thread, key -> new Sent());
            if (sent.count++ == 0) {
                // Its wait may begin or end between any two of these.
                sent.interruptedBefore = HIDING.contains(thread) || thread.isInterrupted() || HIDING.contains(thread)
                        || thread.isInterrupted();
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

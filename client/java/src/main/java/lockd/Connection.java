package lockd;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/**
 * Drives a {@link Session} for many threads.
 *
 * <p>A background thread keeps time, reconnects, and reads the socket. But a caller that finds nobody reading reads
 * its own reply, which saves waking two threads; so the background thread stands aside while calls come one at a time.
 */
final class Connection {
    /** The longest that a caller reads, and that the socket goes unread after a caller. */
    private static final long CALLER_TURN = 5 * Clock.MILLISECOND;
    /** Sleeps do not count suspend, so they are short while anything is due. */
    private static final long LONGEST_SLEEP = 200 * Clock.MILLISECOND;
    private static final long FIRST_PAUSE = 5 * Clock.MILLISECOND;
    private static final long LONGEST_PAUSE = 100 * Clock.MILLISECOND;
    private static final Executor CALLBACKS = new ThreadPoolExecutor(0, Integer.MAX_VALUE, 5, TimeUnit.SECONDS,
            new SynchronousQueue<>(), work -> daemonThread(work, "lockd-callback"));

    private final Path socket;
    private final Clock clock;
    private final Thread background = daemonThread(this::serve, "lockd-client");
    private final ReentrantLock mutex = new ReentrantLock();
    private final Session session;

    private Thread reader;
    private boolean callerWouldRead;
    private long callersReadUntil;
    /** When the background thread will next look at all this unasked. */
    private long wakeAt;
    private long reconnectAt;
    private long pause;

    Connection(Path socket, Clock clock) {
        this.socket = socket;
        this.clock = clock;
        session = new Session(socket, CALLBACKS);
        try {
            session.connect(Link.open(socket), false, clock.now());
        } catch (IOException e) {
            throw LockdUnavailableException.unreachable(socket, e.getMessage());
        }
        background.start();
    }

    private static Thread daemonThread(Runnable work, String name) {
        Thread thread = new Thread(null, work, name, 0, false);
        thread.setDaemon(true);
        return thread;
    }

    /** Computes something from the session's state and the time. */
    <T> T get(LongFunction<T> function) {
        Interrupts.during(mutex::lock);
        try {
            return function.apply(clock.now());
        } finally {
            unlock();
        }
    }

    void update(LongConsumer action) {
        Interrupts.during(mutex::lock);
        try {
            action.accept(clock.now());
        } finally {
            unlock();
        }
    }

    /** Frees the mutex, and only then writes and wakes, so that no thread waits for another's system calls. */
    private void unlock() {
        Link link = session.link();
        List<Runnable> deferred = session.takeDeferred();
        boolean unread = link != null && reader == null && session.expectsReply();
        long due = unread ? 0 : Math.min(session.timers.next(), link == null ? reconnectAt : Clock.NEVER);
        boolean wake = due < wakeAt && Thread.currentThread() != background;
        boolean selecting = reader == background && link != null;
        if (wake) {
            wakeAt = 0;
        }
        mutex.unlock();
        if (link != null) {
            link.flush();
        }
        deferred.forEach(Runnable::run);
        if (wake && selecting) {
            link.wake();
        } else if (wake) {
            LockSupport.unpark(background);
        }
    }

    void close() {
        update(session::close);
        LockSupport.unpark(background);
    }

    // Calls

    /** Makes the calls together, waits for all, and throws the first failure. An interrupt is kept for later. */
    void call(List<? extends Call> calls) {
        startAndRead(calls);
        Interrupts.during(() -> await(calls));
        calls.forEach(Call::throwIfFailed);
    }

    private void await(List<? extends Call> calls) {
        boolean interrupted = false;
        for (Call call : calls) {
            while (!call.isDone()) {
                LockSupport.park(this);
                interrupted |= Thread.interrupted();
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    void callInterruptibly(Acquire call) throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        startAndRead(List.of(call));
        while (!call.isDone()) {
            LockSupport.park(this);
            if (Thread.interrupted()) {
                update(call::abandon);
                throw new InterruptedException();
            }
        }
        call.throwIfFailed();
    }

    /** Starts the call, and later completes the future with the result or the failure. */
    <T> void callAsync(Call call, CompletableFuture<T> future, Supplier<T> result) {
        call.whenDone = () -> CALLBACKS.execute(() -> {
            try {
                call.throwIfFailed();
                future.complete(result.get());
            } catch (RuntimeException e) {
                future.completeExceptionally(e);
            }
        });
        start(call);
    }

    /** Starts the call, and does not wait. */
    void start(Call call) {
        update(now -> session.start(call, now));
    }

    private void startAndRead(List<? extends Call> calls) {
        Thread caller = Thread.currentThread();
        Runnable wake = () -> {
            if (Thread.currentThread() != caller) {
                LockSupport.unpark(caller);
            }
        };
        Link link = get(now -> {
            for (Call call : calls) {
                call.whenDone = wake;
                session.start(call, now);
            }
            // A virtual thread would keep its carrier while it selects.
            callerWouldRead = !VirtualThreads.isVirtual(caller);
            if (!callerWouldRead || reader != null || !session.isConnected() || allDone(calls)) {
                return null;
            }
            reader = caller;
            callersReadUntil = now + CALLER_TURN;
            return session.link();
        });
        boolean reading = link != null;
        while (reading) {
            List<Reply> replies = link.read(CALLER_TURN);
            reading = get(now -> {
                reader = null;
                if (receive(replies, now) && !allDone(calls) && now < callersReadUntil && !caller.isInterrupted()) {
                    reader = caller;
                }
                return reader == caller;
            });
        }
    }

    private static boolean allDone(List<? extends Call> calls) {
        for (Call call : calls) {
            if (!call.isDone()) {
                return false;
            }
        }
        return true;
    }

    /** Returns false if the socket has closed. */
    private boolean receive(List<Reply> replies, long now) {
        if (session.isClosed()) {
            return false;
        }
        if (replies == null) {
            if (session.wasAccepted()) {
                pause = 0;
            }
            session.disconnect();
            reconnectLater(now);
            return false;
        }
        for (Reply reply : replies) {
            session.receive(reply, now);
        }
        return true;
    }

    // The background thread

    private void serve() {
        try {
            while (step()) {
                // Only close() ends this thread, and an interrupt would keep it from sleeping.
                Thread.interrupted();
            }
        } finally {
            // If it has died of an error, nobody is keeping the deadlines.
            close();
        }
    }

    private boolean step() {
        Link link;
        long sleep;
        Interrupts.during(mutex::lock);
        try {
            if (session.isClosed()) {
                return false;
            }
            long now = clock.now();
            session.timers.runDue(now);
            if (!session.isConnected() && now >= reconnectAt) {
                reconnect(now);
            }
            if (reader == null && session.isConnected() && (session.expectsReply() || now >= callersReadUntil)) {
                reader = background;
            }
            link = reader == background ? session.link() : null;
            sleep = sleepFrom(now);
            wakeAt = now + sleep;
        } finally {
            unlock();
        }
        if (link == null) {
            LockSupport.parkNanos(this, sleep);
        } else {
            readInBackground(link, sleep);
        }
        return true;
    }

    private long sleepFrom(long now) {
        long due = session.timers.next();
        long sleep = due == Clock.NEVER ? Clock.LONGEST : Math.min(due - now, LONGEST_SLEEP);
        if (!session.isConnected()) {
            return Math.min(sleep, reconnectAt - now);
        }
        return reader == background ? sleep : Math.min(sleep, CALLER_TURN);
    }

    private void readInBackground(Link link, long timeout) {
        List<Reply> replies = link.read(timeout);
        update(now -> {
            wakeAt = 0;
            if (!receive(replies, now)) {
                reader = null;
            } else if (callerWouldRead && !session.expectsReply()) {
                reader = null;
                callerWouldRead = false;
                callersReadUntil = now + CALLER_TURN;
            }
        });
    }

    private void reconnect(long now) {
        try {
            session.connect(Link.open(socket), true, now);
        } catch (IOException e) {
            session.cannotConnect(e.getMessage());
            reconnectLater(now);
        }
    }

    private void reconnectLater(long now) {
        reconnectAt = now + pause;
        pause = Math.min(Math.max(2 * pause, FIRST_PAUSE), LONGEST_PAUSE);
    }
}

// A lockd client for try-with-resources, in Java 17. Copy this file, or try it: java Lockd.java NAME STEPS

import java.io.IOException;
import java.net.URLEncoder;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;

/** One held lock, on a connection of its own. Not for several threads at once. */
public final class Lockd implements AutoCloseable {
    /** Someone else still had the lock when the wait ran out. */
    public static final class BusyException extends IOException {
        BusyException() { super("someone else has the lock"); }
    }

    /** The lock is no longer certain: stop the work. */
    public static final class LostException extends IOException {
        LostException(String why) { super("the lock is lost: " + why); }
    }

    private static final long PATIENCE_MS = 5000; // how long the daemon may be silent, beyond the wait

    private final SocketChannel channel;
    private final String name;
    private final ByteBuffer unread = ByteBuffer.allocate(4096).flip();
    private boolean held;
    private long token;
    private long deadlineMs;

    private Lockd(SocketChannel channel, String name) {
        this.channel = channel;
        this.name = URLEncoder.encode(name, StandardCharsets.UTF_8).replace("+", "%20");
    }

    public static Lockd lock(String name, Duration wait) throws IOException {
        String path = System.getenv().getOrDefault("LOCKD_SOCKET", "/run/lockd/lockd.sock");
        Lockd lock = new Lockd(SocketChannel.open(UnixDomainSocketAddress.of(path)), name);
        try {
            lock.channel.configureBlocking(false);
            lock.confirm("LOCK " + lock.name + " wait=" + wait.toMillis() + "ms", wait.toMillis() + PATIENCE_MS);
            return lock;
        } finally {
            if (!lock.held) lock.close();
        }
    }

    /** The fencing token: pass it to whatever you write to. */
    public long token() {
        return token;
    }

    /** Returns how long the lock is certain. Call it before each step, and keep each step shorter than that. */
    public Duration check() throws LostException {
        if (!held) throw new LostException("it was closed or lost earlier");
        long left = deadlineMs - nowMs();
        held = false;
        try {
            // If the daemon hangs, give up while there is still time to stop.
            confirm("CHECK " + name, left > 0 ? left * 3 / 4 : 1000);
        } catch (LostException e) {
            throw e;
        } catch (IOException e) {
            throw new LostException(e.getMessage());
        }
        return Duration.ofMillis(deadlineMs - nowMs());
    }

    /** Frees the lock. Throws LostException if it was lost since the last check. */
    @Override
    public void close() throws IOException {
        try (channel) {
            if (held) ask("UNLOCK " + name, PATIENCE_MS);
        } finally {
            held = false;
        }
    }

    private void confirm(String request, long timeoutMs) throws IOException {
        long sent = nowMs(); // the reply may lie unread for any time, so count from here
        String reply = ask(request, timeoutMs);
        token = field(reply, "token=");
        deadlineMs = sent + field(reply, "waited_ms=") + field(reply, "valid_ms=");
        held = true;
    }

    private String ask(String request, long timeoutMs) throws IOException {
        long endMs = nowMs() + timeoutMs;
        channel.write(StandardCharsets.UTF_8.encode(request + "\n")); // one line always fits the buffer
        String line = readLine(endMs);
        while (line.startsWith("* ") && !line.startsWith("* LOST ")) line = readLine(endMs);
        if (line.startsWith("BUSY")) throw new BusyException();
        if (line.startsWith("* LOST ") || line.startsWith("ERR lost")) throw new LostException(line);
        if (!line.startsWith("OK")) throw new IOException(line);
        return line;
    }

    private String readLine(long endMs) throws IOException {
        StringBuilder line = new StringBuilder();
        while (true) {
            while (unread.hasRemaining()) {
                char next = (char) (unread.get() & 0xff);
                if (next == '\n') return line.toString();
                line.append(next);
            }
            try (Selector selector = Selector.open()) {
                channel.register(selector, SelectionKey.OP_READ);
                selector.select(Math.max(1, endMs - nowMs()));
            }
            int count = channel.read(unread.clear());
            unread.flip();
            if (count < 0) throw new IOException("lockd closed the connection");
            if (count == 0 && nowMs() >= endMs) throw new IOException("no answer from lockd");
        }
    }

    private static long field(String reply, String key) {
        String word = Arrays.stream(reply.split(" ")).filter(w -> w.startsWith(key)).findFirst().orElseThrow();
        return Long.parseLong(word.substring(key.length()));
    }

    // Java has no clock that counts suspend. That is why check() always asks the daemon, whose clock does.
    private static long nowMs() {
        return System.nanoTime() / 1_000_000;
    }

    public static void main(String[] args) throws InterruptedException {
        try (Lockd lock = Lockd.lock(args[0], Duration.ofMinutes(1))) {
            System.out.println("working with token " + lock.token());
            for (int step = 0; step < Integer.parseInt(args[1]); step++) {
                lock.check();
                Thread.sleep(50); // one short step of the work
            }
        } catch (IOException e) {
            System.err.println(e.getMessage());
            System.exit(e instanceof BusyException ? 1 : e instanceof LostException ? 75 : 69);
        }
        System.out.println("done");
    }
}

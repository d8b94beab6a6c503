package lockd;

import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Lines over one socket. Any thread may write; one at a time may read.
 *
 * <p>The channel never blocks, since an interrupt closes a blocking one, and that would release every lock.
 */
final class Link {
    private static final int BUFFER_BYTES = 64 * 1024;

    private final SocketChannel channel;
    private final Selector selector;
    private final SelectionKey key;

    private final Queue<String> queued = new ConcurrentLinkedQueue<>();
    private final ReentrantLock writing = new ReentrantLock();
    private final ByteBuffer output = ByteBuffer.allocate(BUFFER_BYTES);
    private volatile boolean congested;

    private final ByteBuffer input = ByteBuffer.allocate(BUFFER_BYTES);
    private boolean skippingLine;

    private Link(SocketChannel channel, Selector selector) throws IOException {
        this.channel = channel;
        this.selector = selector;
        key = channel.register(selector, SelectionKey.OP_READ);
    }

    static Link open(Path socket) throws IOException {
        SocketChannel channel = SocketChannel.open(StandardProtocolFamily.UNIX);
        try {
            channel.configureBlocking(false);
            if (!channel.connect(UnixDomainSocketAddress.of(socket)) && !channel.finishConnect()) {
                throw new IOException("it accepts no connection");
            }
            return new Link(channel, Selector.open());
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    /** Adds a line, without its end, for the next {@link #flush}. */
    void queue(String line) {
        queued.add(line);
    }

    /** Writes what the socket takes, unless another thread is at it. Call it after each {@link #read} too. */
    void flush() {
        while ((congested || !queued.isEmpty()) && writing.tryLock()) {
            try {
                if (!write()) {
                    return;
                }
            } catch (IOException | CancelledKeyException | ClosedSelectorException e) {
                // The socket has closed, which the reader sees once it has had the last replies.
                return;
            } finally {
                writing.unlock();
            }
        }
    }

    private boolean write() throws IOException {
        for (String line = queued.peek(); line != null && line.length() < output.remaining(); line = queued.peek()) {
            output.put(queued.remove().getBytes(StandardCharsets.ISO_8859_1)).put((byte) '\n');
        }
        try {
            channel.write(output.flip());
        } finally {
            output.compact();
        }
        boolean full = output.position() > 0;
        if (full != congested) {
            congested = full;
            key.interestOps(full ? SelectionKey.OP_READ | SelectionKey.OP_WRITE : SelectionKey.OP_READ);
            selector.wakeup();
        }
        return !full;
    }

    /**
     * Waits for lines. The time-out, an interrupt, room for unwritten lines or {@link #wake} ends the wait with none.
     *
     * @return null once the socket has closed
     */
    List<Reply> read(long timeout) {
        try {
            selector.select(ready -> { }, Math.max(1, (timeout + Clock.MILLISECOND - 1) / Clock.MILLISECOND));
            return channel.read(input) < 0 ? null : takeLines();
        } catch (IOException | ClosedSelectorException e) {
            return null;
        }
    }

    private List<Reply> takeLines() {
        List<Reply> replies = new ArrayList<>();
        byte[] bytes = input.array();
        int start = 0;
        for (int at = 0; at < input.position(); at++) {
            if (bytes[at] == '\n') {
                if (!skippingLine) {
                    replies.add(new Reply(new String(bytes, start, at - start, StandardCharsets.ISO_8859_1)));
                }
                skippingLine = false;
                start = at + 1;
            }
        }
        input.flip().position(start).compact();
        if (!input.hasRemaining()) {
            skippingLine = true;
            input.clear();
        }
        return replies;
    }

    void wake() {
        selector.wakeup();
    }

    void close() {
        try (channel) {
            selector.close();
        } catch (IOException e) {
            // The descriptors are gone all the same.
        }
    }
}

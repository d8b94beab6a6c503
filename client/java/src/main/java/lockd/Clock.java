package lockd;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * Nanoseconds on a clock that counts suspend, which {@link System#nanoTime} does not.
 *
 * <p>The kernel's uptime counts it, but is slow to read. So it is read only when the wall clock has moved against
 * {@code nanoTime}, and tells a suspend from a step of the wall clock.
 */
final class Clock {
    static final long MILLISECOND = 1_000_000;
    static final long SECOND = 1000 * MILLISECOND;
    /** A time that never comes, and a span that never ends. */
    static final long NEVER = Long.MAX_VALUE;
    /** The protocol's longest duration. */
    static final long LONGEST = TimeUnit.DAYS.toNanos(3650);
    static final Clock SYSTEM = new Clock(System::nanoTime, System::currentTimeMillis, Clock::readUptime);

    private static final long TOLERANCE = 20 * MILLISECOND;

    private final LongSupplier running;
    private final LongSupplier wallMillis;
    private final Supplier<OptionalLong> uptime;
    private final long origin;
    private final AtomicLong offset = new AtomicLong();
    private volatile long wallLead;

    Clock(LongSupplier running, LongSupplier wallMillis, Supplier<OptionalLong> uptime) {
        this.running = running;
        this.wallMillis = wallMillis;
        this.uptime = uptime;
        origin = running.getAsLong();
        wallLead = wallMillis.getAsLong() * MILLISECOND;
        catchUp(0);
    }

    long now() {
        long elapsed = running.getAsLong() - origin;
        long lead = wallMillis.getAsLong() * MILLISECOND - elapsed;
        long jump = lead - wallLead;
        if (Math.abs(jump) > TOLERANCE) {
            catchUp(jump);
            wallLead = lead;
        }
        return elapsed + offset.get();
    }

    /** Without the uptime, every forward jump counts as a suspend: that can only end a lock early. */
    private void catchUp(long jump) {
        OptionalLong up = uptime.get();
        long estimate = up.isPresent() ? up.getAsLong() - (running.getAsLong() - origin) : offset.get() + jump;
        offset.accumulateAndGet(estimate, Math::max);
    }

    static OptionalLong readUptime() {
        // Unlike a channel, a stream can be read by an interrupted thread.
        try (InputStream file = new FileInputStream("/proc/uptime")) {
            String seconds = new String(file.readAllBytes(), StandardCharsets.US_ASCII).split(" ")[0];
            return OptionalLong.of((long) (Double.parseDouble(seconds) * SECOND));
        } catch (IOException | NumberFormatException e) {
            return OptionalLong.empty();
        }
    }

    /** Saturates, where {@link Duration#toNanos} would throw. */
    static long nanos(Duration duration) {
        return TimeUnit.NANOSECONDS.convert(duration);
    }
}

package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RunOnceTest extends FleetTest {
    private final AtomicInteger runs = new AtomicInteger();

    private boolean runOn(LockdClient host, Duration period) throws InterruptedException {
        return host.runOnce(name, period, held -> runs.incrementAndGet());
    }

    @Test
    void oneOfManyCallersRunsItInAPeriod() throws Exception {
        List<Future<Boolean>> callers = IntStream.range(0, 8)
                .mapToObj(i -> spawn(() -> runOn(i % 2 == 0 ? client : remote, HOUR))).toList();
        for (Future<Boolean> caller : callers) {
            caller.get();
        }
        client.close();
        assertFalse(runOn(remote, HOUR));
        assertEquals(1, runs.get());
    }

    @Test
    void itRunsAgainAfterThePeriod() throws Exception {
        assertTrue(runOn(client, Duration.ofMillis(200)));
        Rig.await(() -> runOn(remote, HOUR));
        assertEquals(2, runs.get());
    }

    @Test
    void runningJobKeepsOutEvenItsOwnThreadWhateverThePeriod() throws Exception {
        assertTrue(client.runOnce(name, Duration.ZERO, held -> {
            assertFalse(runOn(client, Duration.ZERO));
            assertFalse(runOn(remote, Duration.ZERO));
            assertTrue(client.runOnce(name + "b", HOUR, other -> other.check()));
        }));
        assertTrue(runOn(remote, Duration.ZERO));
        assertTrue(runOn(client, Duration.ZERO));
    }

    @Test
    void failedJobHasHadItsTurnUnlessItWaivesIt() throws Exception {
        assertThrows(IOException.class, () -> client.runOnce(name, HOUR, held -> {
            held.waiveKeep();
            throw new IOException();
        }));
        assertThrows(IOException.class, () -> remote.runOnce(name, HOUR, held -> {
            throw new IOException();
        }));
        assertFalse(runOn(client, HOUR));
    }

    @Test
    void jobThatOutlastsItsLeaseIsInterruptedAndStillKeepsItsPeriod() throws Exception {
        LockOptions brief = LockOptions.defaults().lease(Duration.ofSeconds(2));
        assertThrows(LockLostException.class, () -> client.runOnce(name, HOUR, brief, held -> Rig.awaitInterrupt()));
        assertFalse(runOn(remote, HOUR));
    }

    @Test
    void outageOfRedisDelaysTheTurnWhereTryLockFails() throws Exception {
        try (Host.Redis redis = new Host.Redis(); Host host = Host.alone(redis, "--lease", "2s");
                LockdClient own = host.connect()) {
            redis.kill();
            assertEquals("redis", assertThrows(LockdUnavailableException.class, own.getLock(name)::tryLock).reason());
            Future<Boolean> turn = spawn(() -> runOn(own, HOUR));
            assertThrows(LockdUnavailableException.class, () -> runOn(own, Duration.ofMillis(300)));
            redis.start();
            assertTrue(turn.get());
        }
    }
}

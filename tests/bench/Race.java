import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.Lock;
import lockd.LockdClient;

/**
 * Cycles a second of the Java library and, if a port is given, of Redisson, in a line for each run:
 * {@code Race own|fresh|hot THREADS RUNS SECONDS SOCKET [PORT]}. The two alternate in one JVM, after a warm-up.
 */
public final class Race {
    private static final double WARM_UP_SECONDS = 3;

    private final String pattern;
    private final int threads;
    private final ExecutorService pool;
    private final String prefix = "java-" + ProcessHandle.current().pid() + "-";
    private final AtomicLong fresh = new AtomicLong();
    private final Set<String> inside = ConcurrentHashMap.newKeySet();

    private interface Side {
        Lock getLock(String name) throws ReflectiveOperationException;
    }

    private Race(String pattern, int threads) {
        this.pattern = pattern;
        this.threads = threads;
        pool = Executors.newFixedThreadPool(threads);
    }

    /** Ends the JVM itself, since the clients' threads would keep it alive. */
    public static void main(String[] args) {
        try {
            List<Side> sides = new ArrayList<>();
            sides.add(LockdClient.connect(Path.of(args[4]))::getLock);
            if (args.length > 5) {
                sides.add(redisson(args[5]));
            }
            new Race(args[0], Integer.parseInt(args[1]))
                    .alternate(sides, Integer.parseInt(args[2]), Double.parseDouble(args[3]));
            System.exit(0);
        } catch (ReflectiveOperationException | InterruptedException | ExecutionException | RuntimeException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    /** By reflection, so that this compiles without it. Locks use no codec, and the default one needs Kryo. */
    private static Side redisson(String port) throws ReflectiveOperationException {
        Class<?> configType = Class.forName("org.redisson.config.Config");
        Object config = configType.getConstructor().newInstance();
        configType.getMethod("setCodec", Class.forName("org.redisson.client.codec.Codec"))
                .invoke(config, Class.forName("org.redisson.client.codec.StringCodec").getField("INSTANCE").get(null));
        Object server = configType.getMethod("useSingleServer").invoke(config);
        server.getClass().getMethod("setAddress", String.class).invoke(server, "redis://127.0.0.1:" + port);
        Class<?> clientType = Class.forName("org.redisson.Redisson");
        Object client = clientType.getMethod("create", configType).invoke(null, config);
        Method getLock = clientType.getMethod("getLock", String.class);
        return name -> (Lock) getLock.invoke(client, name);
    }

    private void alternate(List<Side> sides, int runs, double seconds) throws InterruptedException, ExecutionException {
        for (Side side : sides) {
            run(side, WARM_UP_SECONDS);
        }
        for (int i = 0; i < runs; i++) {
            for (Side side : sides) {
                System.out.print(Math.round(run(side, seconds)) + " ");
            }
            System.out.println();
        }
    }

    private double run(Side side, double seconds) throws InterruptedException, ExecutionException {
        LongAdder cycles = new LongAdder();
        AtomicBoolean stop = new AtomicBoolean();
        List<Future<?>> workers = new ArrayList<>();
        for (int i = 0; i < threads; i++) {
            String usual = prefix + (pattern.equals("own") ? "own" + i : "hot");
            workers.add(pool.submit(() -> {
                while (!stop.get()) {
                    cycle(side, pattern.equals("fresh") ? prefix + fresh.incrementAndGet() : usual);
                    cycles.increment();
                }
                return null;
            }));
        }
        long before = cycles.sum();
        long started = System.nanoTime();
        Thread.sleep((long) (seconds * 1000));
        double rate = (cycles.sum() - before) * 1e9 / (System.nanoTime() - started);
        stop.set(true);
        for (Future<?> worker : workers) {
            worker.get();
        }
        return rate;
    }

    private void cycle(Side side, String name) throws ReflectiveOperationException {
        Lock lock = side.getLock(name);
        lock.lock();
        try {
            if (!inside.add(name)) {
                throw new IllegalStateException("two holders of " + name);
            }
            inside.remove(name);
        } finally {
            lock.unlock();
        }
    }
}

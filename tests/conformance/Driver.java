import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import lockd.LockBusyException;
import lockd.LockHandle;
import lockd.LockLostException;
import lockd.LockOptions;
import lockd.LockdClient;
import lockd.LockdLock;
import lockd.LockdReadWriteLock;
import lockd.LockdSemaphore;
import lockd.LockdUnavailableException;

/** The conformance suite's driver for the Java library. Each object is one worker. */
public final class Driver {
    private final LockdClient client;
    private final ExecutorService commands = Executors.newSingleThreadExecutor();
    private final Map<String, Deque<LockHandle>> handles = new HashMap<>();
    private volatile Thread thread;

    private Driver(LockdClient client) {
        this.client = client;
    }

    /** Serves the commands on stdin. */
    public static void main(String[] args) throws IOException {
        LockdClient client = LockdClient.connect();
        Map<String, Driver> workers = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            Driver worker = workers.computeIfAbsent(words[0], name -> new Driver(client));
            if (words[1].equals("interrupt")) {
                worker.thread.interrupt();
            } else {
                worker.commands.execute(() -> System.out.println(words[0] + " " + worker.resultOf(words)));
            }
        }
        System.exit(0);
    }

    private String resultOf(String[] words) {
        thread = Thread.currentThread();
        try {
            return switch (words[1]) {
                case "lock" -> "ok token=" + lock(words).token();
                case "unlock" -> unlock(handles.get(words[2]));
                case "check" -> "ok for " + handles.get(words[2]).element().check();
                case "fork" -> "ok pid=" + new ProcessBuilder("sleep", "60").start().pid();
                default -> "error unknown verb";
            };
        } catch (LockBusyException e) {
            return "busy";
        } catch (LockLostException e) {
            return "lost";
        } catch (LockdUnavailableException e) {
            return "unavailable " + e.getMessage();
        } catch (InterruptedException e) {
            return "interrupted";
        } catch (IOException | RuntimeException e) {
            return "error " + e;
        }
    }

    private LockHandle lock(String[] words) throws InterruptedException {
        Map<String, String> given = new HashMap<>();
        for (int i = 3; i < words.length; i++) {
            String[] pair = words[i].split("=", 2);
            given.put(pair[0], decode(pair[1]));
        }
        LockHandle handle = acquire(decode(words[2]), given);
        handles.computeIfAbsent(words[2], name -> new ArrayDeque<>()).push(handle);
        return handle;
    }

    private LockHandle acquire(String name, Map<String, String> given) throws InterruptedException {
        LockOptions options = LockOptions.defaults().note(given.getOrDefault("note", ""))
                .keep(millis(given.getOrDefault("keep", "0")))
                .onLost(loss -> System.out.println("* lost token=" + loss.token()));
        if (given.containsKey("lease")) {
            options = options.lease(millis(given.get("lease")));
        }
        String wait = given.get("wait");
        if (given.containsKey("limit")) {
            LockdSemaphore semaphore = client.getSemaphore(name, Integer.parseInt(given.get("limit")), options);
            return wait == null ? semaphore.acquire() : semaphore.acquire(millis(wait));
        }
        LockdReadWriteLock both = client.getReadWriteLock(List.of(name, given.getOrDefault("and", name)), options);
        LockdLock lock = given.containsKey("shared") ? both.readLock() : both.writeLock();
        return wait == null ? lock.acquire() : lock.acquire(millis(wait));
    }

    /** The suite unlocks a lost lock once, where a Java program would leave each of its nested blocks. */
    private static String unlock(Deque<LockHandle> entries) {
        try {
            entries.pop().close();
            return "ok";
        } catch (LockLostException e) {
            return entries.isEmpty() ? "lost" : unlock(entries);
        }
    }

    private static Duration millis(String digits) {
        return Duration.ofMillis(Long.parseLong(digits));
    }

    private static String decode(String word) {
        return URLDecoder.decode(word.replace("+", "%2B"), StandardCharsets.UTF_8);
    }
}

package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Processes and folders that end with the tests, and waiting on conditions. */
final class Rig {
    /** Maven runs the tests in the library's folder. */
    static final Path TOP = Path.of("../..").toAbsolutePath().normalize();
    private static final Path SCRATCH = makeScratch();

    private Rig() {
    }

    private static Path makeScratch() {
        try {
            Path scratch = Files.createTempDirectory("lockd-java");
            Runtime.getRuntime().addShutdownHook(new Thread(() -> cleanUp(scratch)));
            return scratch;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void cleanUp(Path scratch) {
        List<ProcessHandle> children = ProcessHandle.current().children().toList();
        ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
        children.forEach(child -> child.onExit().join());
        try (Stream<Path> files = Files.walk(scratch)) {
            files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static Path folder() throws IOException {
        return Files.createTempDirectory(SCRATCH, "");
    }

    static Process start(ProcessBuilder command, Path log) throws IOException {
        return command.directory(TOP.toFile()).redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile())).start();
    }

    /** Returns the output of a command that must succeed. */
    static String run(ProcessBuilder command) throws Exception {
        Path log = folder().resolve("log");
        int status = start(command, log).waitFor();
        assertEquals(0, status, Files.readString(log));
        return Files.readString(log);
    }

    static void signal(Process process, String signal) throws Exception {
        run(new ProcessBuilder("sh", "-c", "kill -" + signal + " " + process.pid()));
    }

    static void await(Callable<Boolean> condition) throws Exception {
        long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        while (!condition.call()) {
            if (System.nanoTime() - end > 0) {
                throw new AssertionError("the condition never came true");
            }
            Thread.sleep(10);
        }
    }

    /** Unlike a sleep, it leaves the interrupt pending. */
    static void awaitInterrupt() {
        while (!Thread.currentThread().isInterrupted()) {
            LockSupport.park();
        }
    }
}

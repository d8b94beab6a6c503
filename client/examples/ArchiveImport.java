import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import lockd.LockLostException;
import lockd.LockdClient;
import lockd.LockdException;
import lockd.LockdLock;

/**
 * A scheduled import that runs on several hosts, which share two folders. Each archive in the inbox is unpacked into
 * the store by exactly one host, however long that takes. If that host dies, another does it at its next turn.
 *
 * <p>On each host: {@code java -cp lockd.jar ArchiveImport.java INBOX STORE SECONDS}
 */
public final class ArchiveImport {
    private final LockdClient client;
    private final Path inbox;
    private final Path store;

    private ArchiveImport(LockdClient client, Path inbox, Path store) {
        this.client = client;
        this.inbox = inbox;
        this.store = store.toAbsolutePath().normalize();
    }

    /** Runs until it is killed. */
    public static void main(String[] args) {
        ArchiveImport job = new ArchiveImport(LockdClient.connect(), Path.of(args[0]), Path.of(args[1]));
        long period = (long) (Double.parseDouble(args[2]) * 1000);
        Executors.newSingleThreadScheduledExecutor()
                .scheduleWithFixedDelay(job::takeTurn, 0, period, TimeUnit.MILLISECONDS);
    }

    /** An exception would end the schedule, so a failure waits for the next turn. */
    private void takeTurn() {
        try {
            for (Path archive : archives()) {
                importUnlessTaken(archive);
            }
            client.runOnce("import:report", Duration.ofHours(1), held -> report());
        } catch (IOException | InterruptedException | LockdException | LockLostException e) {
            System.err.println("this turn failed: " + e);
        }
    }

    private List<Path> archives() throws IOException {
        try (Stream<Path> files = Files.list(inbox)) {
            return files.filter(file -> file.toString().endsWith(".zip")).sorted().toList();
        }
    }

    private void importUnlessTaken(Path archive) {
        LockdLock lock = client.getLock("import:" + archive.getFileName());
        if (!lock.tryLock()) {
            return;
        }
        try {
            // Another host may have finished it since the inbox was listed.
            if (Files.exists(archive)) {
                importArchive(archive, lock);
            }
        } catch (IOException e) {
            System.err.println("cannot import " + archive + ": " + e);
        } finally {
            lock.unlock();
        }
    }

    /** The token names the draft, so a holder that was frozen and carries on cannot write into its successor's. */
    private void importArchive(Path archive, LockdLock lock) throws IOException {
        Path target = store.resolve(archive.getFileName());
        if (!Files.exists(target)) {
            Path draft = Files.createDirectories(store.resolve("." + archive.getFileName() + "." + lock.token()));
            unpack(archive, draft, lock);
            lock.check();
            Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
            System.out.println("imported " + archive.getFileName());
        }
        Files.delete(archive);
    }

    private static void unpack(Path archive, Path folder, LockdLock lock) throws IOException {
        try (ZipFile zip = new ZipFile(archive.toFile())) {
            for (ZipEntry entry : zip.stream().filter(each -> !each.isDirectory()).toList()) {
                // Copying a file takes no notice of the interrupt that a loss sends.
                lock.check();
                Path file = folder.resolve(entry.getName()).normalize();
                if (!file.startsWith(folder)) {
                    throw new IOException(entry.getName() + " is outside the archive");
                }
                Files.createDirectories(file.getParent());
                try (InputStream content = zip.getInputStream(entry)) {
                    Files.copy(content, file);
                }
            }
        }
    }

    private void report() throws IOException {
        System.out.println("hourly report: " + archives().size() + " archives are waiting");
    }
}

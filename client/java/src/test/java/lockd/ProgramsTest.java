package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;

/** The library in programs of their own, as its users have it. */
class ProgramsTest extends FleetTest {
    private static final int ARCHIVES = 20;

    private static void assertRunsTheExamplesWhenInstalledFrom(String source) throws Exception {
        try (Host host = Host.alone(REDIS)) {
            ProcessBuilder install = new ProcessBuilder("tests/java/install.sh", source, Rig.folder().toString());
            install.environment().put("LOCKD_SOCKET", host.socket.toString());
            String output = Rig.run(install);
            assertTrue(Pattern.compile("token \\d+").matcher(output).results().count() >= 3, output);
        }
    }

    @Test
    void jarRunsTheDocumentedExamples() throws Exception {
        assertRunsTheExamplesWhenInstalledFrom("jar");
    }

    @Test
    void installationFromGitRunsTheDocumentedExamples() throws Exception {
        assertRunsTheExamplesWhenInstalledFrom("git");
    }

    @Test
    void hostsImportEachArchiveOnceAndTakeOverOneThatWasLeft() throws Exception {
        Path inbox = Rig.folder();
        Path store = Rig.folder();
        Path log = Rig.folder().resolve("log");
        for (int i = 0; i < ARCHIVES; i++) {
            try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(inbox.resolve(i + ".zip")))) {
                zip.putNextEntry(new ZipEntry("data/number"));
                zip.write(i);
            }
        }
        client.getLock("import:0.zip").lock();
        List<Process> importers = List.of(startImporter(HERE, inbox, store, log),
                startImporter(THERE, inbox, store, log));
        try {
            Rig.await(() -> inbox.toFile().list().length <= 1 && Files.readString(log).contains("report"));
            assertTrue(Files.exists(inbox.resolve("0.zip")));
            client.close();
            Rig.await(() -> inbox.toFile().list().length == 0);
        } finally {
            importers.forEach(importer -> importer.destroyForcibly().onExit().join());
        }
        List<String> lines = Files.readAllLines(log);
        assertEquals(ARCHIVES + 1, lines.size(), lines.toString());
        for (int i = 0; i < ARCHIVES; i++) {
            assertTrue(lines.contains("imported " + i + ".zip"));
            assertEquals(i, Files.readAllBytes(store.resolve(i + ".zip/data/number"))[0]);
        }
    }

    private static Process startImporter(Host host, Path inbox, Path store, Path log) throws IOException {
        ProcessBuilder command = new ProcessBuilder("java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp",
                "build/lockd.jar:build/java/programs.jar", "ArchiveImport", inbox.toString(), store.toString(), "0.1");
        command.environment().put("LOCKD_SOCKET", host.socket.toString());
        command.environment().remove("JAVA_TOOL_OPTIONS");
        return Rig.start(command, log);
    }
}

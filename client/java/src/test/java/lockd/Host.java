package lockd;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** A real daemon, which stands for one host. */
final class Host implements AutoCloseable {
    final Path socket;

    private final Path folder = Rig.folder();
    private final List<String> command = new ArrayList<>();
    private Process process;

    /** A real Redis. */
    static final class Redis implements AutoCloseable {
        private final Path folder = Rig.folder();
        private final Path socket = folder.resolve("redis.sock");
        private Process process;

        Redis() throws Exception {
            start();
        }

        void start() throws Exception {
            Files.deleteIfExists(socket);
            process = Rig.start(new ProcessBuilder(System.getenv().getOrDefault("REDIS_SERVER", "redis-server"),
                    "--port", "0", "--unixsocket", socket.toString(), "--save", "", "--dir", folder.toString()),
                    folder.resolve("log"));
            Rig.await(() -> Files.exists(socket));
        }

        void kill() {
            process.destroyForcibly().onExit().join();
        }

        @Override
        public void close() {
            kill();
        }
    }

    Host(Redis redis, String namespace, String... flags) throws Exception {
        socket = folder.resolve("sock");
        command.addAll(List.of(System.getenv("LOCKD_BIN_DIR") + "/lockd",
                "-c", Files.createFile(folder.resolve("conf")).toString(), "--socket", socket.toString(),
                "--state-dir", Files.createDirectory(folder.resolve("state")).toString(),
                "--redis", "unix://" + redis.socket, "--namespace", namespace,
                "--host-name", "host" + folder.getFileName()));
        command.addAll(List.of(flags));
        start();
        Rig.await(() -> ask("INIT").startsWith("OK") && ask("STATUS").contains(" ready=1 "));
    }

    /** A fleet of one. */
    static Host alone(Redis redis, String... flags) throws Exception {
        return new Host(redis, UUID.randomUUID().toString(), flags);
    }

    void start() throws Exception {
        process = Rig.start(new ProcessBuilder(command), folder.resolve("log"));
        Rig.await(() -> {
            try {
                return ask("PING").equals("OK");
            } catch (IOException e) {
                if (!process.isAlive()) {
                    throw new AssertionError(Files.readString(folder.resolve("log")), e);
                }
                return false;
            }
        });
    }

    void kill() {
        process.destroyForcibly().onExit().join();
    }

    void signal(String signal) throws Exception {
        Rig.signal(process, signal);
    }

    LockdClient connect() {
        return LockdClient.connect(socket);
    }

    /** The whole reply to a request, on a connection of its own. */
    String ask(String request) throws IOException {
        try (SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
            channel.write(StandardCharsets.UTF_8.encode(request + "\n"));
            BufferedReader reader = new BufferedReader(Channels.newReader(channel, StandardCharsets.UTF_8));
            StringBuilder rows = new StringBuilder();
            String line = reader.readLine();
            for (; line != null && line.startsWith("ROW"); line = reader.readLine()) {
                rows.append(line).append('\n');
            }
            return rows.append(line).toString();
        }
    }

    void awaitWaiters(String name, int count) throws Exception {
        Rig.await(() -> ask("SHOW " + name).lines().filter(row -> row.contains("state=waiting")).count() == count);
    }

    @Override
    public void close() {
        kill();
    }
}

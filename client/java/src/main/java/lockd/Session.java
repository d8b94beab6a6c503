package lockd;

import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.function.ObjLongConsumer;
import java.util.function.Supplier;

/**
 * What a client holds and has asked for, which outlives any one socket. It never waits, and is guarded by the
 * {@link Connection}'s mutex.
 */
final class Session {
    private static final long RENEW_RETRY = 50 * Clock.MILLISECOND;
    private static final int SECRET_BYTES = 16;
    private static final SecureRandom RANDOM = new SecureRandom();

    final Timers timers = new Timers();

    private final Path socket;
    private final Executor callbacks;
    private final String secret;
    private final AliveMark mark;
    private final Map<String, Hold> holds = new HashMap<>();
    /** The unanswered calls by tag, oldest first. */
    private final Map<Long, Call> calls = new LinkedHashMap<>();
    private final Timers.Timer renewal = timers.create(this::renew);
    private List<Runnable> deferred = new ArrayList<>();
    private long lastTag;
    private boolean closed;

    private Link link;
    private boolean accepted;
    private boolean renewing;
    private boolean knowsRenew;
    /** Why there is no socket. */
    private String trouble;

    Session(Path socket, Executor callbacks) {
        this.socket = socket;
        this.callbacks = callbacks;
        byte[] bytes = new byte[SECRET_BYTES];
        RANDOM.nextBytes(bytes);
        secret = HexFormat.of().formatHex(bytes);
        mark = new AliveMark(socket, RANDOM.nextInt(1, Integer.MAX_VALUE));
    }

    // The socket

    /** Null while the daemon is away. */
    Link link() {
        return link;
    }

    boolean isConnected() {
        return link != null;
    }

    /** Whether the daemon has answered on the latest socket. */
    boolean wasAccepted() {
        return accepted;
    }

    boolean isClosed() {
        return closed;
    }

    /** Begins the session on its first socket, or resumes it on a later one. */
    void connect(Link opened, boolean resuming, long now) {
        link = opened;
        accepted = false;
        knowsRenew = true;
        trouble = "it closed the connection";
        List<Call> unanswered = new ArrayList<>(calls.values());
        tell("SESSION " + secret + (mark.place() ? " slot=" + mark.slot() : ""));
        String client = System.getenv("LOCKD_CLIENT");
        if (client != null && !client.isEmpty()) {
            tell("HELLO client=" + Words.escape(client.getBytes(StandardCharsets.UTF_8)));
        }
        String jobs = System.getenv("LOCKD_JOBS");
        if (jobs != null && !jobs.isEmpty()) {
            tell("JOB under=" + Words.escape(jobs.getBytes(StandardCharsets.UTF_8)));
        }
        if (!resuming) {
            return;
        }
        for (Hold hold : holds.values()) {
            verify(hold, holdLine(hold), now);
        }
        for (Call call : unanswered) {
            if (!call.isStillNeeded()) {
                forget(call);
                call.finish();
            } else if (call instanceof Release release) {
                tell(holdLine(release.hold));
            }
        }
        unanswered.stream().filter(Call::isStillNeeded).forEach(call -> send(call, now));
        tell("RESUMED");
    }

    private static String holdLine(Hold hold) {
        return "HOLD " + hold.subject + " token=" + hold.token + " count=1";
    }

    void cannotConnect(String why) {
        trouble = why;
    }

    void disconnect() {
        link.close();
        link = null;
        renewing = false;
        holds.values().forEach(hold -> hold.confirmed = false);
        List.copyOf(calls.values()).forEach(Call::onDisconnect);
    }

    /** Tells the holders first, since closing the socket lets others in. */
    void close(long now) {
        closed = true;
        holds.values().forEach(hold -> hold.lose("closed", 0, now));
        holds.clear();
        if (link != null) {
            link.flush();
            disconnect();
        }
        calls.values().forEach(call -> call.fail(Session::closedError));
        calls.clear();
        mark.remove();
    }

    private static RuntimeException closedError() {
        return new IllegalStateException("the LockdClient is closed");
    }

    /** The failure of a call that got no answer. */
    Supplier<RuntimeException> silence() {
        String why = link == null ? trouble : "it does not answer";
        return () -> LockdUnavailableException.unreachable(socket, why);
    }

    // Calls

    void start(Call call, long now) {
        call.session = this;
        call.tag = ++lastTag;
        call.timer = timers.create(call::onTimeOut);
        if (!call.onStart(now)) {
            return;
        }
        if (closed) {
            call.fail(Session::closedError);
        } else {
            send(call, now);
        }
    }

    /** While the daemon is away, the call goes out on the next socket. */
    void send(Call call, long now) {
        calls.put(call.tag, call);
        call.sent = now;
        if (link != null) {
            link.queue("@" + call.tag + " " + call.line(now));
        }
    }

    /** Sends a request that matters on this socket only, and whose reply does not. */
    void tell(String line) {
        if (link != null) {
            link.queue("@" + ++lastTag + " " + line);
        }
    }

    /** Returns false if the call was not waiting for a reply. */
    boolean forget(Call call) {
        return calls.remove(call.tag) != null;
    }

    boolean expectsReply() {
        return !calls.isEmpty();
    }

    void receive(Reply reply, long now) {
        if (reply.isNotice()) {
            if (reply.is("LOST")) {
                onLost(reply, now);
            }
            return;
        }
        if (reply.tag() == Reply.ABSENT) {
            if (reply.is("ERR")) {
                trouble = reply.sentence();
            }
            return;
        }
        accepted = true;
        Call call = calls.get(reply.tag());
        if (call != null && reply.isLast()) {
            forget(call);
            call.onReply(reply, now);
        } else if (call != null && reply.is("ROW")) {
            call.onRow(reply);
        }
    }

    // Holds

    void add(Hold hold) {
        holds.put(hold.subject, hold);
    }

    Hold find(String subject) {
        return holds.get(subject);
    }

    /** Returns false if the daemon needs no UNLOCK for it. */
    boolean remove(Hold hold) {
        return holds.remove(hold.subject, hold);
    }

    private void onLost(Reply notice, long now) {
        Hold hold = find(Hold.subject(Words.normalize(notice.subject()), notice.field("owner")));
        if (hold == null || hold.token != notice.number("token")) {
            return;
        }
        long timeToStop = Math.max(notice.span("valid_ms"), 0);
        hold.lose(notice.field("reason"), timeToStop, now);
        // Programs may leave a fixed lease to run out, and the daemon counts it against them until an UNLOCK.
        if (timeToStop == 0 && hold.isFixed()) {
            remove(hold);
            tell("UNLOCK " + hold.subject);
        }
    }

    void renewBy(long time) {
        if (!renewing) {
            renewal.setNoLaterThan(time);
        }
    }

    private void renew(long now) {
        if (link == null || holds.isEmpty() || renewing) {
            return;
        }
        if (knowsRenew) {
            renewing = true;
            start(new Upkeep("RENEW", this::onRenewed), now);
        } else {
            holds.values().stream().filter(hold -> !hold.isLost())
                    .forEach(hold -> verify(hold, "CHECK " + hold.subject, now));
        }
    }

    private void onRenewed(Reply reply, long sent) {
        renewing = false;
        long valid = reply.span("valid_ms");
        if (reply.is("OK") && valid != Reply.ABSENT) {
            holds.values().forEach(hold -> hold.renew(sent, valid));
        } else {
            knowsRenew = !reply.isError("bad-request");
            renewBy(knowsRenew ? sent + RENEW_RETRY : sent);
        }
    }

    /** Sends a request whose reply is a grant if the hold stands. */
    private void verify(Hold hold, String line, long now) {
        start(new Upkeep(line, (reply, sent) -> {
            if (reply.is("OK") && reply.number("token") == hold.token) {
                hold.confirm(sent, Math.max(reply.span("valid_ms"), 0), reply.span("lease_ms"));
            } else if (!hold.released) {
                hold.lose("taken", Clock.LONGEST, sent);
            }
        }), now);
    }

    // Work for when the mutex is free

    void defer(Runnable work) {
        deferred.add(work);
    }

    /** The program's own code may block, so it never runs on a thread that reads or keeps time. */
    void callBack(Runnable callback) {
        defer(() -> callbacks.execute(callback));
    }

    List<Runnable> takeDeferred() {
        if (deferred.isEmpty()) {
            return List.of();
        }
        List<Runnable> taken = deferred;
        deferred = new ArrayList<>();
        return taken;
    }

    /** A request of the session's own, which ends with its socket. The holds' timers limit its wait. */
    private final class Upkeep extends Call {
        private final String line;
        private final ObjLongConsumer<Reply> handler;

        /** The handler is given the reply and the time of sending. */
        Upkeep(String line, ObjLongConsumer<Reply> handler) {
            this.line = line;
            this.handler = handler;
        }

        @Override
        boolean onStart(long now) {
            return true;
        }

        @Override
        String line(long now) {
            return line;
        }

        @Override
        void onReply(Reply reply, long now) {
            handler.accept(reply, sent);
        }

        @Override
        void onDisconnect() {
            forget(this);
        }
    }
}

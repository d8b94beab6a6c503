package lockd;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** LOCK. It ends with a hold on each name, with none because the lock is busy, or with a failure. */
final class Acquire extends Call {
    private final Request request;
    private final long wait;
    private final Thread thread;
    private final List<Hold> holds = new ArrayList<>(1);
    private String owner;
    /** The option that counts an owner of its own as the asking thread, with a space before it; or none. */
    private String task;
    private long waitEnd;
    /** The grant was too old to go by when it arrived, so CHECK has been sent. */
    private boolean checking;

    /**
     * Prepares the request.
     *
     * @param owner null for one of its own
     * @param thread the one that asks, and that a loss interrupts; or null
     */
    Acquire(Request request, long wait, String owner, Thread thread) {
        this.request = request;
        this.wait = wait > Clock.LONGEST ? Clock.NEVER : Math.max(wait, 0);
        this.owner = owner;
        this.thread = thread;
        task = owner == null && thread != null ? " task=" + ThreadHolds.ownerOf(thread) : "";
    }

    /** Empty if the lock was busy. */
    List<Hold> holds() {
        return holds;
    }

    @Override
    boolean onStart(long now) {
        if (owner == null) {
            owner = "handle-" + tag;
        }
        waitEnd = wait == Clock.NEVER ? Clock.NEVER : now + wait;
        timer.set(wait == 0 ? now + PATIENCE : waitEnd);
        return true;
    }

    @Override
    String line(long now) {
        if (checking) {
            return "CHECK " + subject();
        }
        String limit = waitEnd == Clock.NEVER ? "" : " wait=" + Words.duration(Math.max(waitEnd - now, 0));
        return "LOCK " + subject() + request.mode() + request.options().words() + task + limit;
    }

    private String subject() {
        return Hold.subject(Words.subject(request.names()), owner);
    }

    @Override
    void onReply(Reply reply, long now) {
        if (reply.is("OK")) {
            onGrant(reply, now);
        } else if (reply.is("BUSY")) {
            finish();
        } else if (checking) {
            giveBack();
            fail(this::lostOnArrival);
        } else if (!task.isEmpty() && reply.isError("bad-request")) {
            task = ""; // An older daemon does not know the option.
            session.send(this, now);
        } else {
            fail(reply::toException);
        }
    }

    private void onGrant(Reply grant, long now) {
        String[] words = grant.field("token").split(",");
        long[] tokens = new long[words.length];
        Arrays.setAll(tokens, i -> Reply.parse(words[i]));
        long valid = grant.span("valid_ms");
        if (tokens.length != request.names().size() || tokens[0] == Reply.ABSENT || valid == Reply.ABSENT) {
            giveBack();
            fail(grant::toException);
            return;
        }
        long from = Math.min(sent + Math.max(grant.span("waited_ms"), 0), now);
        long asked = request.options().leaseNanos();
        long lease = asked == 0 ? Reply.ABSENT : leaseOf(grant, asked);
        if (now < Hold.stopTime(from, valid, asked == 0 ? Clock.NEVER : from + lease)) {
            for (int i = 0; i < tokens.length; i++) {
                Hold hold = new Hold(session, request.names().get(i), owner, tokens[i], thread, request.options());
                hold.confirm(from, valid, lease);
                session.add(hold);
                holds.add(hold);
            }
            finish();
        } else if (checking) {
            giveBack();
            fail(this::lostOnArrival);
        } else {
            checking = true;
            session.send(this, now);
        }
    }

    /** A daemon from before sessions does not say how much of a fixed lease is left. */
    static long leaseOf(Reply grant, long asked) {
        long lease = grant.span("lease_ms");
        return lease == Reply.ABSENT ? asked : lease;
    }

    private LockLostException lostOnArrival() {
        return new LockLostException(request.describe(), 0, "expired", Duration.ZERO);
    }

    @Override
    void onTimeOut(long now) {
        if (session.isConnected() && now < waitEnd + PATIENCE) {
            timer.set(waitEnd + PATIENCE);
        } else {
            fail(session.silence());
            abandon(now);
        }
    }

    @Override
    void onDisconnect() {
        checking = false;
    }

    /** Leaves nothing held, wanted or kept, however far the request has come. */
    void abandon(long now) {
        if (session.forget(this)) {
            // Requests are served in order, so the UNLOCK meets any grant that the CANCEL is too late for.
            session.tell("CANCEL " + tag);
            giveBack();
            finish();
        }
        for (Hold hold : holds) {
            hold.waiveKeep = true;
            session.start(new Release(hold), now);
        }
    }

    private void giveBack() {
        session.tell("UNLOCK " + subject() + " keep=0");
    }
}

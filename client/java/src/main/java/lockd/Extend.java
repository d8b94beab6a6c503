package lockd;

/** EXTEND, of a hold with a fixed lease. */
final class Extend extends Call {
    private final Hold hold;
    private final long lease;

    Extend(Hold hold, long lease) {
        this.hold = hold;
        this.lease = lease;
    }

    @Override
    String line(long now) {
        return "EXTEND " + hold.subject + " lease=" + Words.duration(lease);
    }

    @Override
    void onReply(Reply reply, long now) {
        if (reply.is("OK")) {
            hold.confirm(sent, Math.max(reply.span("valid_ms"), 0), Acquire.leaseOf(reply, lease));
        } else if (reply.isError("lost") || reply.isError("not-held")) {
            hold.lose("taken", Clock.LONGEST, now);
        }
        if (hold.isLost()) {
            fail(() -> hold.loss(now));
        } else if (reply.is("OK")) {
            finish();
        } else {
            fail(reply::toException);
        }
    }

    @Override
    boolean isStillNeeded() {
        return !hold.released;
    }
}

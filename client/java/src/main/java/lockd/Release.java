package lockd;

/**
 * UNLOCK. It fails only if the hold was lost. The program does not wait for a daemon that is away, nor for long for
 * a silent one, but the request stays until it is answered.
 */
final class Release extends Call {
    final Hold hold;
    private boolean repeated;

    Release(Hold hold) {
        this.hold = hold;
    }

    @Override
    boolean onStart(long now) {
        hold.release(now);
        boolean known = session.remove(hold);
        if (!known || !session.isConnected() || hold.isUnreachable()) {
            report(now);
        } else {
            timer.set(now + PATIENCE);
        }
        return known;
    }

    @Override
    String line(long now) {
        return "UNLOCK " + hold.subject + (hold.waiveKeep ? " keep=0" : "");
    }

    @Override
    void onReply(Reply reply, long now) {
        if (!repeated && (reply.isError("lost") || reply.isError("not-held"))) {
            hold.lose("taken", 0, now);
        }
        report(now);
    }

    @Override
    void onTimeOut(long now) {
        report(now);
    }

    @Override
    void onDisconnect() {
        repeated = true;
        report(sent);
    }

    /** If the owner has been granted the name again, this was served, and a repeat would release the new hold. */
    @Override
    boolean isStillNeeded() {
        return session.find(hold.subject) == null;
    }

    private void report(long now) {
        if (hold.isLost()) {
            fail(() -> hold.loss(now));
        } else {
            finish();
        }
    }
}

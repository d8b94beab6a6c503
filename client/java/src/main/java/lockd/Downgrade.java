package lockd;

/** DOWNGRADE. It never fails: a hold that stays exclusive protects its reader just as well. */
final class Downgrade extends Call {
    private final Hold hold;

    Downgrade(Hold hold) {
        this.hold = hold;
    }

    @Override
    boolean onStart(long now) {
        if (!hold.isCertain(now)) {
            finish();
            return false;
        }
        timer.set(session.isConnected() ? now + PATIENCE : now);
        return true;
    }

    @Override
    String line(long now) {
        return "DOWNGRADE " + hold.subject;
    }

    @Override
    void onReply(Reply reply, long now) {
        finish();
    }

    @Override
    void onTimeOut(long now) {
        finish();
    }

    @Override
    boolean isStillNeeded() {
        return !hold.released;
    }
}

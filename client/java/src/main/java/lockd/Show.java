package lockd;

import java.util.function.Predicate;

/** SHOW, to count the places of a name that are held or kept on any host. */
final class Show extends Call {
    private final String name;
    private final Predicate<String> modes;
    private long taken;

    Show(String name, Predicate<String> modes) {
        this.name = name;
        this.modes = modes;
    }

    long taken() {
        return taken;
    }

    @Override
    String line(long now) {
        return "SHOW " + name;
    }

    @Override
    void onRow(Reply row) {
        String state = row.field("state");
        if ((state.equals("holding") || state.equals("kept")) && modes.test(row.field("mode"))) {
            taken += Math.max(row.number("count"), 1);
        }
    }

    @Override
    void onReply(Reply reply, long now) {
        if (!reply.is("OK")) {
            fail(reply::toException);
        } else if (!reply.field("trouble").isEmpty()) {
            fail(() -> new LockdUnavailableException("redis", Words.decode(reply.field("trouble"))));
        } else {
            finish();
        }
    }

    @Override
    void onDisconnect() {
        taken = 0;
    }
}

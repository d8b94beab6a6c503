package lockd;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The locks of one thread on one client, with their re-entries. Only that thread uses it. */
final class ThreadHolds {
    private static final int FIRST_SWEEP = 1024;

    /** The same for all of the thread's locks, so that the daemon can see a deadlock between threads. */
    final String owner = ownerOf(Thread.currentThread());

    private final Connection connection;
    private final Map<String, Entry> entries = new HashMap<>();
    private int sweepAt = FIRST_SWEEP;

    /** A hold is exclusive while it has writes, and shared while it has only reads. */
    static final class Entry {
        final Hold hold;
        private int reads;
        private int writes;

        private Entry(Hold hold) {
            this.hold = hold;
        }

        int count(boolean shared) {
            return shared ? reads : writes;
        }

        void add(boolean shared, int change) {
            if (shared) {
                reads = Math.addExact(reads, change);
            } else {
                writes = Math.addExact(writes, change);
            }
        }
    }

    ThreadHolds(Connection connection) {
        this.connection = connection;
    }

    static String ownerOf(Thread thread) {
        return "thread-" + thread.getId();
    }

    /** Null if the thread has not taken the name. */
    Entry find(String name) {
        return entries.get(name);
    }

    /** As {@link #find}, but a fixed lease that has run out is forgotten, so that the name can be taken anew. */
    Entry findUnexpired(String name) {
        Entry entry = entries.get(name);
        if (entry == null || !connection.get(entry.hold::hasExpired)) {
            return entry;
        }
        entries.remove(name);
        connection.start(new Release(entry.hold));
        return null;
    }

    Entry add(Hold hold) {
        // Leases that are left to run out would pile up otherwise.
        if (entries.size() >= sweepAt) {
            List.copyOf(entries.keySet()).forEach(this::findUnexpired);
            sweepAt = Math.max(2 * entries.size(), FIRST_SWEEP);
        }
        Entry entry = new Entry(hold);
        entries.put(hold.name, entry);
        return entry;
    }

    /** Undoes one entry of each. A lost hold stays until its last, since the outer work may still be going on. */
    void exit(List<Entry> entered, boolean shared) {
        List<Call> calls = new ArrayList<>(entered.size());
        List<Hold> staying = new ArrayList<>();
        for (Entry entry : entered) {
            entry.add(shared, -1);
            if (entry.reads == 0 && entry.writes == 0) {
                entries.remove(entry.hold.name, entry);
                calls.add(new Release(entry.hold));
                continue;
            }
            staying.add(entry.hold);
            if (!shared && entry.writes == 0) {
                calls.add(new Downgrade(entry.hold));
            }
        }
        if (!calls.isEmpty()) {
            connection.call(calls);
        }
        if (!staying.isEmpty()) {
            new LockHandle(connection, staying, null).check();
        }
    }
}

package lockd;

import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.LongConsumer;

/** Actions that are due at a time. Not thread-safe. */
final class Timers {
    private final NavigableSet<Timer> pending = new TreeSet<>();
    private long created;

    /** The action is given the time at which it runs. */
    Timer create(LongConsumer action) {
        return new Timer(created++, action);
    }

    long next() {
        return pending.isEmpty() ? Clock.NEVER : pending.first().due;
    }

    void runDue(long now) {
        while (next() <= now) {
            Timer timer = pending.first();
            timer.set(Clock.NEVER);
            timer.action.accept(now);
        }
    }

    final class Timer implements Comparable<Timer> {
        private final long order;
        private final LongConsumer action;
        private long due = Clock.NEVER;

        private Timer(long order, LongConsumer action) {
            this.order = order;
            this.action = action;
        }

        void set(long time) {
            if (due != Clock.NEVER) {
                pending.remove(this);
            }
            due = time;
            if (due != Clock.NEVER) {
                pending.add(this);
            }
        }

        void setNoLaterThan(long time) {
            if (time < due) {
                set(time);
            }
        }

        @Override
        public int compareTo(Timer other) {
            return due != other.due ? Long.compare(due, other.due) : Long.compare(order, other.order);
        }
    }
}

package lockd;

import java.nio.charset.StandardCharsets;

/** One line from the daemon: {@code [@tag | *] KIND [subject] [key=value]...}. Any line can be parsed. */
final class Reply {
    /** A number that is missing or malformed. */
    static final long ABSENT = -1;

    private final String line;
    private final long tag;
    private final String kind;
    private final String subject;
    private final int fields;

    Reply(String line) {
        this.line = line;
        boolean tagged = line.startsWith("@");
        int start = tagged || isNotice() ? after(0) : 0;
        tag = tagged ? parse(word(1)) : ABSENT;
        kind = word(start);
        boolean hasSubject = isNotice() || is("ERR");
        subject = hasSubject ? word(after(start)) : "";
        fields = hasSubject ? after(after(start)) : after(start);
    }

    long tag() {
        return tag;
    }

    boolean isNotice() {
        return line.startsWith("* ");
    }

    boolean is(String expected) {
        return kind.equals(expected);
    }

    boolean isLast() {
        return is("OK") || is("BUSY") || is("ERR");
    }

    boolean isError(String code) {
        return is("ERR") && subject.equals(code);
    }

    /** An error's code, or the name in a notice. */
    String subject() {
        return subject;
    }

    /** A field's value, not decoded; empty if it is missing. */
    String field(String key) {
        for (int at = fields; at < line.length(); at = after(at)) {
            if (line.startsWith(key, at) && line.startsWith("=", at + key.length())) {
                return word(at + key.length() + 1);
            }
        }
        return "";
    }

    long number(String key) {
        return parse(field(key));
    }

    /** A field of milliseconds, in nanoseconds. */
    long span(String key) {
        long millis = number(key);
        return millis == ABSENT ? ABSENT : Math.min(millis, Clock.LONGEST / Clock.MILLISECOND) * Clock.MILLISECOND;
    }

    /** What an error says to people. */
    String sentence() {
        int start = line.startsWith("reason=", fields) ? after(fields) : fields;
        return new String(line.substring(start).getBytes(StandardCharsets.ISO_8859_1), StandardCharsets.UTF_8);
    }

    /** What to throw for a reply that the request has no better meaning for. */
    RuntimeException toException() {
        if (!is("ERR")) {
            return new LockdException("protocol", "lockd sent a reply that makes no sense: " + line);
        }
        return switch (subject) {
            case "bad-request", "too-long" -> new IllegalArgumentException(sentence());
            case "unavailable" -> new LockdUnavailableException(field("reason"), sentence());
            default -> new LockdException(subject, sentence());
        };
    }

    static long parse(String digits) {
        try {
            return digits.isEmpty() ? ABSENT : Math.max(Long.parseLong(digits), ABSENT);
        } catch (NumberFormatException e) {
            return ABSENT;
        }
    }

    private String word(int start) {
        int space = line.indexOf(' ', start);
        return line.substring(start, space < 0 ? line.length() : space);
    }

    private int after(int start) {
        int space = line.indexOf(' ', start);
        return space < 0 ? line.length() : space + 1;
    }
}

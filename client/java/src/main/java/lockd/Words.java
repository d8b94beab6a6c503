package lockd;

import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.List;

/** Values as words of the protocol. Lines and words are strings with one char for each byte. */
final class Words {
    private static final int NAME_BYTES = 1024;
    private static final int NOTE_BYTES = 256;
    private static final HexFormat HEX = HexFormat.of().withUpperCase();

    private Words() {
    }

    static String name(String name) {
        if (name.isEmpty()) {
            throw new IllegalArgumentException("a lock's name cannot be empty");
        }
        return encode(name, "a lock's name", NAME_BYTES);
    }

    static String note(String note) {
        return encode(note, "a note", NOTE_BYTES);
    }

    /** The subject of a request about these names, which are words already. */
    static String subject(List<String> names) {
        return names.size() == 1 ? names.get(0) : String.join(" and=", names);
    }

    static String duration(long nanos) {
        return (nanos + Clock.MILLISECOND - 1) / Clock.MILLISECOND + "ms";
    }

    static String decode(String word) {
        byte[] bytes = new byte[word.length()];
        int length = 0;
        int at = 0;
        while (at < word.length()) {
            boolean escape = word.charAt(at) == '%' && at + 2 < word.length()
                    && HexFormat.isHexDigit(word.charAt(at + 1)) && HexFormat.isHexDigit(word.charAt(at + 2));
            bytes[length++] = (byte) (escape ? HexFormat.fromHexDigits(word, at + 1, at + 3) : word.charAt(at));
            at += escape ? 3 : 1;
        }
        return new String(bytes, 0, length, StandardCharsets.UTF_8);
    }

    /** The same text as this class would write it, since the daemon may escape other bytes. */
    static String normalize(String word) {
        return escape(decode(word).getBytes(StandardCharsets.UTF_8));
    }

    private static String encode(String text, String what, int limit) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        // Half of a surrogate pair is encoded as '?', which would make two names one.
        if (text.indexOf(0) >= 0 || !new String(bytes, StandardCharsets.UTF_8).equals(text)) {
            throw new IllegalArgumentException(what + " cannot contain NUL or half of a surrogate pair");
        }
        if (bytes.length > limit) {
            throw new IllegalArgumentException(what + " can have at most " + limit + " bytes of UTF-8");
        }
        return escape(bytes);
    }

    static String escape(byte[] bytes) {
        StringBuilder word = new StringBuilder(bytes.length);
        for (byte b : bytes) {
            char c = (char) Byte.toUnsignedInt(b);
            if (c <= ' ' || c == '%' || c == '=' || c == 0x7f) {
                HEX.toHexDigits(word.append('%'), b);
            } else {
                word.append(c);
            }
        }
        return word.toString();
    }
}

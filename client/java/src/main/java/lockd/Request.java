package lockd;

import java.util.List;

/**
 * What a program asks to lock.
 *
 * @param names words of the protocol
 * @param mode the words that ask for a read lock or a permit, with a space before them; or none
 */
record Request(List<String> names, String mode, LockOptions options) {
    static final String EXCLUSIVE = "";
    static final String SHARED = " mode=shared";

    private static final int MOST_NAMES = 64;
    /** The protocol's longest line, less room for the options. */
    private static final int SUBJECT_BYTES = 15 * 1024;

    static Request of(List<String> names, String mode, LockOptions options) {
        if (names.size() == 1) {
            return new Request(List.of(Words.name(names.get(0))), mode, options);
        }
        List<String> words = names.stream().distinct().map(Words::name).toList();
        if (words.isEmpty() || words.size() > MOST_NAMES || Words.subject(words).length() > SUBJECT_BYTES) {
            throw new IllegalArgumentException("a lock has 1 to " + MOST_NAMES + " names, of 15 KiB in all");
        }
        return new Request(words, mode, options);
    }

    boolean isShared() {
        return mode.equals(SHARED);
    }

    String describe() {
        return String.join(", ", names.stream().map(Words::decode).toList());
    }
}

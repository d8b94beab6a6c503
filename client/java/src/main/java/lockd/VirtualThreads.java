package lockd;

import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.Predicate;

/** Recognises virtual threads, which Java 17 has no call for. */
final class VirtualThreads {
    private static final Predicate<Thread> IS_VIRTUAL = find();

    private VirtualThreads() {
    }

    static boolean isVirtual(Thread thread) {
        return IS_VIRTUAL.test(thread);
    }

    @SuppressWarnings("unchecked")
    private static Predicate<Thread> find() {
        try {
            return MethodHandleProxies.asInterfaceInstance(Predicate.class, MethodHandles.publicLookup()
                    .findVirtual(Thread.class, "isVirtual", MethodType.methodType(boolean.class)));
        } catch (ReflectiveOperationException e) {
            return thread -> false;
        }
    }
}

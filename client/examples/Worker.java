import java.time.Duration;
import lockd.LockBusyException;
import lockd.LockHandle;
import lockd.LockLostException;
import lockd.LockdClient;
import lockd.LockdException;

/** Work under a lock, whose loss interrupts it: {@code java -cp lockd.jar Worker.java NAME STEPS}. */
public final class Worker {
    private Worker() {
    }

    /** Exits as {@code lockctl run} does: 1 if the lock is busy, 75 if it is lost, 69 if lockd is unavailable. */
    public static void main(String[] args) {
        try (LockdClient client = LockdClient.connect();
                LockHandle held = client.getLock(args[0]).acquire(Duration.ofMinutes(1))) {
            System.out.println("working with token " + held.token());
            Thread.sleep(50L * Integer.parseInt(args[1]));
        } catch (InterruptedException | LockLostException e) {
            System.err.println("the lock is lost");
            System.exit(75);
        } catch (LockdException e) {
            System.err.println(e.getMessage());
            System.exit(e instanceof LockBusyException ? 1 : 69);
        }
        System.out.println("done");
    }
}

package lockd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class ReadWriteLockTest extends FleetTest {
    private final LockdLock read = client.getReadWriteLock(name).readLock();
    private final LockdLock write = client.getReadWriteLock(name).writeLock();
    private final LockdLock remoteRead = remote.getReadWriteLock(name).readLock();

    @Test
    void readersShareAndKeepAWriterOut() throws Exception {
        read.lock();
        assertTrue(remoteRead.tryLock());
        Rig.await(() -> onOtherThread(read::isLocked));
        assertFalse(write.isLocked());
        read.unlock();
        assertFalse(write.tryLock());
        remoteRead.unlock();
        assertTrue(write.tryLock());
        assertFalse(remoteRead.tryLock());
    }

    @Test
    void writerMayReadAndStaysAWriter() {
        write.lock();
        assertFalse(read.isHeldByCurrentThread());
        assertThrows(IllegalMonitorStateException.class, read::unlock);
        assertTrue(read.tryLock());
        read.unlock();
        assertFalse(remoteRead.tryLock());
        write.unlock();
        assertTrue(remoteRead.tryLock());
    }

    @Test
    void writerThatReadsBecomesAReaderAtItsLastUnlock() throws Exception {
        write.lock();
        write.lock();
        long token = write.token();
        read.lock();
        write.unlock();
        assertFalse(remoteRead.tryLock());
        write.unlock();
        assertEquals(token, read.token());
        assertTrue(remoteRead.tryLock(20, TimeUnit.SECONDS));
        remoteRead.unlock();
        assertTaken(name);
        read.unlock();
        assertFreed(name);
    }

    @Test
    void readerCannotWrite() throws Exception {
        read.lock();
        assertFalse(write.tryLock());
        assertFalse(write.tryLock(1, TimeUnit.HOURS));
        assertThrows(IllegalStateException.class, write::lock);
        read.unlock();
        assertTrue(write.tryLock());
    }

    @Test
    void eachReaderHasItsOwnLease() throws Exception {
        remoteRead.lock(1, TimeUnit.HOURS);
        client.getReadWriteLock(name, heard).readLock().lock(2, TimeUnit.SECONDS);
        loss.get();
        assertFalse(write.tryLock());
        remoteRead.unlock();
        assertTrue(write.tryLock(20, TimeUnit.SECONDS));
    }
}

/** Distributed locks from the lockd daemon of this host. Start at {@link lockd.LockdClient}. */
package lockd;

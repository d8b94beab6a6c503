"""A database write guarded by the token: python3 fenced_write.py DATABASE ACCOUNT AMOUNT

A process can be frozen between its last check and its write, and wake when someone else has the lock.
Only the database can refuse that write. So each row keeps the highest token that it has seen.
"""

import os
import sqlite3
import sys
import time

from lockd import LockLost, lock


def deposit(database: sqlite3.Connection, account: str, amount: int) -> None:
    with lock(f"account:{account}") as held:
        # Stamp the row before reading it, or an earlier holder could still write after our read.
        with database:
            database.execute(
                "INSERT INTO accounts VALUES (:account, 0, :token)"
                " ON CONFLICT (name) DO UPDATE SET token = :token WHERE token < :token",
                {"account": account, "token": held.token},
            )
        [(balance,)] = database.execute("SELECT balance FROM accounts WHERE name = ?", (account,))
        held.check()
        print(f"read {balance} with token {held.token}", flush=True)

        time.sleep(0.5)  # the slow part, such as a call to another service

        with database:
            written = database.execute(
                "UPDATE accounts SET balance = ? WHERE name = ? AND token = ?",
                (balance + amount, account, held.token),
            ).rowcount
        if not written:
            raise LockLost("the write was refused: a later holder has been here")


def main(path: str, account: str, amount: str) -> int:
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, balance INT, token INT)")
    try:
        deposit(database, account, int(amount))
    except LockLost as error:
        print(error, file=sys.stderr)
        return os.EX_TEMPFAIL
    print("done")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

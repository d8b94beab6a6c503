"""Work in short steps under a lock, with the package in client/python: python3 worker.py NAME STEPS"""

import os
import sys
import time

from lockd import LockBusy, LockError, LockLost, lock


def main(name: str, steps: str) -> int:
    try:
        with lock(name, wait=60) as held:
            print(f"working with token {held.token}", flush=True)
            for _ in range(int(steps)):
                held.check()
                time.sleep(0.05)  # one short step of the work
    except LockError as error:
        print(error, file=sys.stderr)
        return {LockBusy: 1, LockLost: os.EX_TEMPFAIL}.get(type(error), os.EX_UNAVAILABLE)
    print("done")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

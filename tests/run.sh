#!/bin/sh
# Runs the given test programs, a few at a time, and adds up their results.
set -u

# Keeps a program's output in PROGRAM.log, and shows it if the program fails.
run_one() {
    started=$(date +%s)
    "$1" >"$1.log" 2>&1 </dev/null
    status=$?
    count=$(grep -E '^[0-9]+ passed, [0-9]+ failed$' "$1.log" | tail -n 1)
    # A crash or a sanitizer's report outside any test is a failure too.
    case "$status:$count" in
    0:?*) verdict=ok ;;
    *:*" 0 failed") verdict=FAIL count="${count% 0 failed} 1 failed" ;;
    *:) verdict=FAIL count="0 passed, 1 failed" ;;
    *) verdict=FAIL ;;
    esac
    echo "$count" >"$1.count"
    [ $verdict = ok ] || cat "$1.log"
    printf '%-4s %-32s %s (%d s)\n' $verdict "${1##*/tests/}" "$count" $(($(date +%s) - started))
}

if [ "${1-}" = --one ]; then
    run_one "$2"
    exit 0
fi
if [ $# -eq 0 ]; then
    echo "no such test program" >&2
    exit 1
fi

for program; do echo "0 passed, 1 failed" >"$program.count"; done
printf '%s\0' "$@" | xargs -0 -n 1 -P "${TEST_JOBS:-3}" "$0" --one
for program; do cat "$program.count"; done |
    awk '{ passed += $1; failed += $3 }
         END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 || passed == 0 }'

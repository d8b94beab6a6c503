#!/bin/sh
# The Java library's JUnit tests, with their count as tests/run.sh wants it. JAVA_TESTS is Maven's -Dtest=.
set -u
target=$PWD/build/java/test

rm -rf "$target"
client/java/mvn.sh "$PWD/build/java/repository" -f client/java -Dlockd.target="$target" \
    ${JAVA_TESTS:+"-Dtest=$JAVA_TESTS"} test
status=$?
cat "$target"/surefire-reports/TEST-*.xml |
    awk '/<testcase /          { tests++ }
         /<(failure|error)[ >]/ { failed++ }
         /<skipped/            { tests-- }
         END { printf "\n%d passed, %d failed\n", tests - failed, failed }'
exit $status

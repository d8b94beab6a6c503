#!/bin/sh
# Runs Maven with no network, on Debian's packages of its plugins: mvn.sh REPOSITORY ARGUMENT...
# REPOSITORY is a folder for Maven to write to. Without those packages, Maven downloads what it needs.
set -eu
repository=$1 system=/usr/share/maven-repo
shift

export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djansi.noreset=true ${MAVEN_OPTS-}"
if [ -d $system/org/apache/maven/plugins/maven-compiler-plugin/3.10.1 ]; then
    mkdir -p "$repository"
    cp -Rsn $system/. "$repository" 2>/dev/null || true
    set -- --offline -Dsurefire.version=2.22.3 "$@"
fi
exec mvn --batch-mode -Dmaven.repo.local="$repository" "$@"

#!/bin/sh
# Makes man pages from the manual: docs/man.sh install MANDIR VERSION, or docs/man.sh uninstall MANDIR
set -eu
action=$1 folder=$2 version=${3-}
umask 022

# NAME, SECTION, SOURCE, SUMMARY
pages='lockd 8 service distributed-lock daemon on Redis
lockd.conf 5 configuration settings of the lockd daemon
lockctl 1 lockctl inspect and steer the lockd daemon
lockctl-run 1 run run a command under a distributed lock
liblockd 3 library C client library for the lockd daemon
lockd-protocol 7 protocol line protocol of the lockd daemon'

# The title gives way to NAME. A link becomes its text, and the page or file that it leads to.
markdown() {
    printf '# NAME\n\n%s - %s\n\n# DESCRIPTION\n' "$1" "$3"
    links=$(echo "$pages" | awk '{ printf "s/\\]\\(%s\\.md[^)]*\\)/](%s(%s))/g;", $3, $1, $2 }')
    sed -E -e 1d -e 's/^## (.*)/# \U\1/' -e 's/^###/##/' -e "$links" -e 's/\[([^]]*)\]\(#[^)]*\)/\1/g' \
        -e 's/\[[^]]*\.md\]\(([^()]*(\([0-9]\))?)\)/\1/g' -e 's/\[([^]]*)\]\(([^()]*(\([0-9]\))?)\)/\1 (\2)/g' "docs/$2.md"
    printf '\n# SEE ALSO\n\n'
    echo "$pages" | awk -v self="$1" '$1 != self { printf "%s**%s**(%s)", comma, $1, $2; comma = ", " }'
}

if [ "$action" = install ] && ! command -v lowdown >/dev/null; then
    echo "No man pages are installed: making them needs lowdown."
    exit 0
fi
date=$(date -u +%F -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
echo "$pages" | while read -r name section source summary; do
    page=$folder/man$section/$name.$section
    if [ "$action" = uninstall ]; then
        rm -f "$page"
        continue
    fi
    text=$(markdown "$name" "$source" "$summary")
    mkdir -p "${page%/*}"
    printf '%s\n' "$text" | lowdown -s -Tman --out-no-smarty --parse-no-autolink --parse-no-super -o "$page" \
        -M title="$name" -M section="$section" -M date="$date" -M source="lockd $version"
done

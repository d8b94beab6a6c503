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

# A terminal is too narrow for tables of sentences, so each row becomes an entry of a definition list:
# the first cell, then the middle ones under their headings, then the last.
tables_to_lists() {
    awk '/^```/ { code = !code }
         code || !/^\|/ { row = 0; print; next }
         { gsub(/\\\|/, "\001"); count = split($0, cell, / *\| */) - 1 }
         ++row == 1 { for (i = 2; i <= count; i++) heading[i] = cell[i] }
         row > 2 { text = ""
                   for (i = 3; i < count; i++) if (cell[i] != "") text = text heading[i] ": " cell[i] ". "
                   print cell[2] "\n: " text cell[count] "\n" }' "$1" | tr '\001' '|'
}

# The title gives way to NAME. A link becomes its text, and the page or file that it leads to.
markdown() {
    printf '# NAME\n\n%s - %s\n\n# DESCRIPTION\n' "$1" "$3"
    links=$(echo "$pages" | awk '{ printf "s/\\]\\(%s\\.md[^)]*\\)/](%s(%s))/g;", $3, $1, $2 }')
    tables_to_lists "docs/$2.md" | sed -E -e 1d -e 's/^## (.*)/# \U\1/' -e 's/^###/##/' -e "$links" -e 's/\[([^]]*)\]\(#[^)]*\)/\1/g' \
        -e 's/\[[^]]*\.md\]\(([^()]*(\([0-9]\))?)\)/\1/g' -e 's/\[([^]]*)\]\(([^()]*(\([0-9]\))?)\)/\1 (\2)/g'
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
    # No hyphens or padding inside names and commands.
    sed -i '/^\.TH /a .nr HY 0\n.nh\n.ad l' "$page"
done

#!/bin/sh
# Stands first on the gate's PATH as `bun` and as `ctest`, which take no options from the
# environment. It asks for a JUnit report, and heads it with the runner's name and folder.
name=${0##*/}
program=
old_ifs=$IFS
IFS=:
set -f
for folder in $PATH; do
    file=$folder/$name
    # Colony may itself be the project under test, with launchers of its own further on.
    if [ -f "$file" ] && [ -x "$file" ] && ! head -c 80 "$file" | grep -q "^# Stands first"; then
        program=$file
        break
    fi
done
IFS=$old_ifs
[ -n "$program" ] || { echo "$name: command not found" >&2; exit 127; }

reports=${COLONY_HOOK_REPORTS:-}
case "$name $*" in
    *"${COLONY_REPORT:-}"*) reports= ;;
    "bun test" | "bun test "* | "bun --"*" test" | "bun --"*" test "* | "ctest "*) ;;
    *) reports= ;;
esac
case " $* " in *" run "* | *" --filter"* | *" --build-and-test "*) reports= ;; esac
[ "$name" != ctest ] || "$program" --help | grep -q -e --output-junit || reports=
[ -n "$reports" ] || exec "$program" "$@"

skip=
for word; do
    shift
    case $skip$word in
        --reporter | --reporter-outfile | --output-junit) skip=" " ;;
        " "*) skip= ;;
        --watch | --bail | --bail=* | --reporter=* | --reporter-outfile=* | --stop-on-failure) ;;
        *) set -- "$@" "$word" ;;
    esac
done
mkdir -p "$reports"
report=$(mktemp "$reports/$name.XXXXXX")
case $name in
    bun) set -- "$@" --reporter=junit --reporter-outfile="$report" ;;
    ctest) set -- "$@" --output-junit "$report" ;;
esac
# A runner that a test starts is that test's business.
unset COLONY_HOOK_REPORTS
"$program" "$@"
status=$?
[ ! -s "$report" ] || { printf 'colony-%s %s\n' "$name" "$(pwd -P)"; cat "$report"; } >"$report.xml"
exit $status

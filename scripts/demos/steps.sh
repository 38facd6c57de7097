# shellcheck shell=bash
# What the demos share. Each runs in a throwaway folder, and has a function `sql` that reads statements.

step() { printf '\n== %s\n' "$*"; }

# usage: wait_for WHAT COMMAND...
wait_for() {
  local deadline=$((SECONDS + 60))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      printf 'error: gave up waiting for %s\n' "$1" >&2
      cat ./*.log >&2
      exit 1
    fi
    sleep 0.05
  done
}

write() {
  printf '%s\n' "$@" | sed 's/^/sql> /'
  printf '%s\n' "$@" | sql
}

# usage: show FILE COUNT
# Prints the file's next events, once they are there.
declare -A shown
has_lines() { (($(wc -l <"$1") >= $2)); }
show() {
  local before=${shown[$1]:-0}
  wait_for "$2 more events in $1" has_lines "$1" $((before + $2))
  tail -n +$((before + 1)) "$1"
  shown[$1]=$(wc -l <"$1")
}

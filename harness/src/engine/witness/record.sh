# shellcheck shell=sh
# Records the call of the stand-in that sources this, and sets $id to the record's name.
# The record is NUL-separated: program, argument count, arguments, environment, "end".
calls=${0%/*}/../calls
n=0
while id=$(printf 'c0%08x%06x' $$ $n) && [ -e "$calls/$id" ]; do
    n=$((n + 1))
done
{
    printf '%s\0' "${0##*/}" $# "$@"
    command -p cat "/proc/$$/environ"
    printf '\0end'
} >"$calls/$id"

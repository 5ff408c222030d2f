#!/bin/sh
# Stands in for the program whose name it has. It hands the call to the harness, which plays
# that program, and then follows the harness's orders. call.rs describes both.
calls=${0%/*}/../calls
n=0
while call=$calls/$$-$n && [ -e "$call" ]; do
    n=$((n + 1))
done
read -r hostname </proc/sys/kernel/hostname
{
    printf '%s\0' "${0##*/}" "$hostname" $# "$@"
    command -p cat "/proc/$$/environ"
    printf '\0end'
} >"$call" || exit 125
command -p mkfifo "$call.orders" "$call.data" || exit 125
exec 8<>"$call.orders" 9<&0
echo "${call##*/}" >"$calls/queue"

copier=
while IFS= read -r order <&8; do
    argument=${order#* }
    case $order in
    "print "*) printf %b "$argument" ;;
    "warn "*) printf %b "$argument" >&2 ;;
    "save "*) printf %b "${argument%% *}" >"$(printf %b "${argument#* }")" ;;
    "send "*) { command -p cat -- "$(printf %b "$argument")" && printf '\0end'; } >"$call.data" ;;
    listen)
        exec 7>"$call.data"
        (PATH=/usr/bin:/bin:$PATH && exec cat) <&9 >&7 8>&- 2>/dev/null &
        copier=$!
        exec 7>&-
        ;;
    "beside "*) eval "$(printf %b "$argument")" </dev/null >/dev/null 8>&- 9<&- ;;
    "run "*) shift "$argument" && exec "$@" 8>&- 9<&- ;;
    "exit "*)
        [ -z "$copier" ] || kill "$copier" 2>/dev/null
        exit "$argument"
        ;;
    esac
done

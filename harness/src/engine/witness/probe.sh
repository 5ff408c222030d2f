# shellcheck shell=sh
# Records what this process really received, beside this file, under the tag in $1.
# The record is NUL-separated: directory, terminal or not, environment, "end".
dir=${0%/*}
# A held probe waits until the harness writes to this pipe.
[ -p "$dir/records/$1.hold" ] && read -r _ <"$dir/records/$1.hold"
if [ -e "$dir/lineage" ]; then
    pid=$PPID lists=
    # A shell reads a byte at a time, and `status` names the parent sooner than `stat` ends.
    while [ "${pid:-0}" -gt 0 ] && [ -r "/proc/$pid/status" ]; do
        lists="$lists /proc/$pid/cmdline" status=/proc/$pid/status pid=
        while read -r key value && [ "$key" != PPid: ]; do :; done <"$status" && pid=$value
    done 2>/dev/null
    # shellcheck disable=SC2086 # It is a list of paths without spaces.
    command -p cat /dev/null $lists >>"$dir/lineage" 2>/dev/null
fi

# The harness goes on once it sees this record.
tty=no
[ -t 1 ] && tty=yes
{
    pwd -P 2>/dev/null
    printf '\0%s\0' "$tty"
    command -p cat "/proc/$$/environ"
    printf '\0end'
} >"$dir/records/$1"

echo "the probe ran"
if [ -f "$dir/records/$1.say" ]; then
    read -r words <"$dir/records/$1.say"
    echo "$words"
fi

#!/bin/sh
# Stands in for ssh: records the call, runs nothing, and succeeds.
# shellcheck source=record.sh
. "${0%/*}/../record.sh"

# A caller that fetches files would retry for a while unless it got an empty archive.
case "$*" in
*"tar cf -"*) command -p head -c 10240 /dev/zero ;;
esac
exit 0

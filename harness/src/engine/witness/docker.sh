#!/bin/sh
# Stands in for docker: records the call, runs nothing, and succeeds.
# shellcheck source=record.sh
. "${0%/*}/../record.sh"

case $1 in
version | --version) echo "Docker version 27.0.0" ;;
esac
for word; do
    case $word in
    run | create) echo "$id" && break ;;
    exec) break ;;
    esac
done
exit 0

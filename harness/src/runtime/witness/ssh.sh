#!/bin/sh
# Stands in for ssh: records the call, runs nothing, and succeeds.
# shellcheck source=record.sh
. "${0%/*}/../record.sh"
exit 0

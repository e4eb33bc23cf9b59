#!/usr/bin/env bash
# One job of the farm: prints the checksum of the file whose name, with backslash escapes, is $1.
set -eu

# A real job needs none of this. The farm marks a few jobs to stand still while it kills something.
for victim in ${TUPLE_kill:-}; do
    muster write reached "$victim" "${WORKER:?}"
    muster read killed "$victim" >/dev/null
done

printf -v name %b "$1"
exec sha256sum <"$name"

#!/usr/bin/env bash
# Writes the Python client's messages into the given folder, by default the package itself.
#
# They are the messages of proto/, with each packed column declared as bytes. The two are the same
# on the wire, and bytes go to and from NumPy in one copy. Their own package name lets a program
# load its own markval.v1 stubs beside them.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/markval"
{
  echo 'syntax = "proto3"; package markval.wire;'
  LC_ALL=C find "$here/../../proto" -name '*.proto' -print0 | LC_ALL=C sort -z |
    xargs -0 sed -E -e '/^(syntax|package|import) /d' -e '/^service /,/^}/d' \
      -e 's/repeated (double|sfixed32|bool) /bytes /'
} >"$work/markval/_wire.proto"
protoc -I "$work" --python_out="${1:-$here}" --pyi_out="${1:-$here}" markval/_wire.proto

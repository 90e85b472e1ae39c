#!/usr/bin/env bash
# Builds docker/Dockerfile with buildah, which needs no engine, and uses the image. buildah shares this
# machine's network, so ports 50051 and 8080 must be free.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"
export BUILDAH_ISOLATION=chroot
buildah=(buildah --storage-driver vfs --root "$work/images" --runroot "$work/run")

bare_root base
base=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$base" base / >/dev/null
"${buildah[@]}" config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin "$base"
"${buildah[@]}" commit --quiet "$base" bare >/dev/null
"${buildah[@]}" build --quiet --format docker --pull-never --build-arg BASE=localhost/bare \
  -f "$checkout/docker/Dockerfile" -t markval "$checkout" >build.log 2>&1 || { tail -30 build.log && false; }
"${buildah[@]}" images

# `buildah run` ignores the image's own commands, so they are read from it.
command_of() { "${buildah[@]}" inspect --type image --format "{{range .Docker.Config.$1}}{{.}} {{end}}" markval; }
read -ra entrypoint <<<"$(command_of Entrypoint)"
read -ra start <<<"$(command_of Cmd)"
read -ra check <<<"$(command_of Healthcheck.Test)"
install -d -o 10001 -m 700 volume
container=$("${buildah[@]}" from --pull-never markval)
run=("${buildah[@]}" run --volume "$work/volume:/var/lib/markval" "$container" --)

serve() {
  "${run[@]}" "${entrypoint[@]}" "${start[@]}" </dev/null 2>>server.log &
  server=$!
  until_it_works "${run[@]}" "${check[@]:1}"
}
stop() {
  pkill -TERM --uid 10001 --exact markval
  wait "$server"
}
trap 'pkill --uid 10001 --exact markval || true; rm -rf --one-file-system "$work"' EXIT

expect 10001 "${run[@]}" id -u
expect "$solved" "${run[@]}" "${entrypoint[@]}" solve - --gamma 0.5 --json <model.csv
serve
"${run[@]}" "${entrypoint[@]}" certificate >server.pem
token=$("${run[@]}" "${entrypoint[@]}" token)
secrets=(/var/lib/markval/credentials/{server.pem,token})
client=(--server localhost:50051 --tls-ca "${secrets[0]}" --token-file "${secrets[1]}")
expect "$solved" "${run[@]}" markval solve - --gamma 0.5 --json "${client[@]}" <model.csv
expect "at level 0.9 release" "${run[@]}" example_simulator localhost:50051 "${secrets[@]}"
expect "needs a token" sh -c '! "$@" 2>&1' - "${run[@]}" markval models list "${client[@]:0:4}"
metrics=(curl --silent --noproxy '*' --cacert server.pem https://localhost:8080/metrics)
expect "needs a token" "${metrics[@]}"
expect "markval_transitions_total 256000" "${metrics[@]}" --oauth2-bearer "$token"
stop
expect "cannot reach" sh -c '! "$@" 2>&1' - "${run[@]}" "${check[@]:1}"
serve
cmp server.pem volume/credentials/server.pem
expect '"transitions": 256000' "${run[@]}" markval sessions get reservoir --json "${client[@]}"
stop
[[ -z $(find volume -perm /077) && $(cat server.log) != *"$token"* ]]
echo "The image works."

# shellcheck shell=bash
# What the installation trials share. They run as root, in a folder away from the checkout.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
chmod 755 "$work"
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

# bare_root FOLDER: the least Debian 12 that has apt. It trusts the authorities that this machine does.
bare_root() {
  local kept=$checkout/build/bare-root.tar
  if [[ ! -f $kept ]]; then
    debootstrap --variant=minbase bookworm "$work/first" >/dev/null
    rm "$work"/first/var/cache/apt/archives/*.deb
    tar -C "$work/first" -cf "$work/first.tar" .
    mv "$work/first.tar" "$kept"
  fi
  mkdir "$1"
  tar -C "$1" -xf "$kept"
  cp /etc/resolv.conf /etc/hosts "$1/etc/"
  cp -r /usr/local/share/ca-certificates "$1/usr/local/share/"
}

# within FOLDER SCRIPT: runs it in that root, with none of this shell's variables.
within() {
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"' \
    "$1" env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 bash -euo pipefail -c "$2"
}

# expect TEXT COMMAND...: the command must succeed, and print the text.
expect() {
  local said
  said=$("${@:2}")
  [[ $said == *"$1"* ]] && echo "ok: ${*:2}" && return
  echo "failed: ${*:2} did not print $1, but: $said" >&2
  return 1
}

# until_it_works COMMAND...
until_it_works() {
  for _ in {1..100}; do "$@" 2>/dev/null && return; sleep 0.2; done
  "$@"
}

# The main job: climbing costs one step, and then 4 a step at a discount of 1/2 is worth 8.
printf 's,a,sp,p,r\nlow,wait,low,1,1\nlow,climb,high,1,0\nhigh,wait,high,1,4\n' >model.csv
# shellcheck disable=SC2034
solved='"policy": {"low": "climb", "high": "wait"}'

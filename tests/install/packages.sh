#!/usr/bin/env bash
# Installs what `./dev package` made, in each way that the docs give, and runs the main job from it.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"
packages=$checkout/build/packages

echo "The program's .deb, in a bare root"
bare_root root
cp "$packages"/*.deb model.csv root/root/
apt='cd; apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends'
within root "$apt ./markval_*.deb" >/dev/null
expect "$solved" within root 'markval solve ~/model.csv --gamma 0.5 --json --report ~/report.html'
within root "$apt systemd" >/dev/null
[[ -z $(within root 'systemd-analyze verify markval.service 2>&1') ]]

echo "cmake --install"
cmake --install "$checkout/build" --prefix "$work/prefix" >/dev/null
export PATH=$work/prefix/bin:/usr/bin
git clone --quiet "$checkout" clone

job='import markval
with markval.connect() as client:
    print(client.load_model("model.csv").solve(gamma=0.5).values.round(3).tolist())'
for source in "$packages"/*.whl "git+file://$work/clone#subdirectory=client/python"; do
  echo "pip install $source"
  python3 -m venv --clear venv
  venv/bin/pip install --quiet --disable-pip-version-check "$source"
  expect "[4.0, 8.0]" venv/bin/python -c "$job"
done

markval serve --in-memory --until-stdin-closes --listen "unix:$work/socket" < <(tail -f --pid $$ /dev/null) &
trap 'kill $! || true; rm -rf --one-file-system "$work"' EXIT
until_it_works markval health --server "unix:$work/socket"
cp -r "$checkout/tests/install/outside" "$checkout/client/examples/simulator.cc" .
mv simulator.cc outside/
dpkg-deb --extract "$packages"/libmarkval-dev_*.deb unpacked
for how in "CMAKE_PREFIX_PATH=$work/prefix" "CMAKE_PREFIX_PATH=$work/unpacked/usr" "REPOSITORY=$work/clone"; do
  echo "An outside project, with $how"
  rm -rf made
  cmake -S outside -B made -G Ninja "-D$how" >/dev/null
  cmake --build made -j "$(nproc)" >/dev/null
  expect "at level 0.9 release" made/simulator "unix:$work/socket"
done
echo "Every package works."

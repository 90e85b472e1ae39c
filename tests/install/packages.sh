#!/usr/bin/env bash
# Installs what `./dev package` made, in each way that the docs give, and runs the main job from it.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"
packages=$checkout/build/packages

apt='cd; apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends'
awk '/^```/ { inside = $0 == "```python"; next } inside' "$checkout/README.md" >readme.py
printed='[11 10  0  0] 470.8778 True'
pip=(pip install --quiet --disable-pip-version-check)

echo "The wheel, in a bare root with only Python"
bare_root root
cp "$packages"/*.deb model.csv readme.py root/root/
python3 -m venv tools
tools/bin/pip download --quiet --disable-pip-version-check --dest root/root/wheels "$packages"/*manylinux*.whl
within root "$apt python3-venv; python3 -m venv venv; venv/bin/${pip[*]} --no-index wheels/*" >/dev/null
expect "$printed" within root 'cd; venv/bin/python readme.py'
expect "$solved" within root 'cd; venv/bin/markval solve model.csv --gamma 0.5 --json'
old=$(echo "$checkout"/build/toolchain/*/sysroot/lib64)
expect "$solved" "$old"/ld-2.28.so --library-path "$old" root/root/venv/bin/markval solve model.csv --gamma 0.5 --json

git clone --quiet "$checkout" clone
echo "A git URL, where the program cannot be built"
cp -r clone root/root/
tools/bin/pip download --quiet --disable-pip-version-check --dest root/root/wheels scikit-build-core cmake ninja
within root "$apt git" >/dev/null
expect "sudo apt install cmake g++" within root \
  "cd; ! venv/bin/${pip[*]} --force-reinstall --no-deps --no-index --find-links wheels git+file:///root/clone 2>&1"

echo "A git URL, where it can"
CMAKE_CXX_COMPILER_LAUNCHER=ccache "tools/bin/${pip[0]}" "${pip[@]:1}" "git+file://$work/clone"
expect "$printed" env PATH=/usr/bin tools/bin/python readme.py
expect "$solved" tools/bin/markval solve model.csv --gamma 0.5 --json

echo "The program's .deb, in that root"
within root "$apt ./markval_*.deb" >/dev/null
expect "$solved" within root 'markval solve ~/model.csv --gamma 0.5 --json --report ~/report.html'
within root "$apt systemd" >/dev/null
[[ -z $(within root 'systemd-analyze verify markval.service 2>&1') ]]

echo "The .deb of the ranks, in that root"
within root "$apt ./markval-rank_*.deb" >/dev/null
expect "$solved" within root \
  'markval solve ~/model.csv --gamma 0.5 --json --cluster "mpiexec --allow-run-as-root --oversubscribe -n 2"'

echo "cmake --install"
cmake --install "$checkout/build" --prefix "$work/prefix" >/dev/null
export PATH=$work/prefix/bin:/usr/bin

job='import markval
with markval.connect() as client:
    print(client.load_model("model.csv").solve(gamma=0.5).values.round(3).tolist())'
for source in "$packages"/*-any.whl "git+file://$work/clone#subdirectory=client/python"; do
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

#!/usr/bin/env bash
# Compiles for ARM64 against Debian 12's libraries, and runs the unit tests and the main job in qemu.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"
root=$checkout/build/arm64-root
made=$checkout/build/arm64

if [[ ! -d $root ]]; then
  libraries=$(grep -E '^lib|-dev$' "$checkout/docker/build-packages.txt" | paste -sd ,)
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    "--include=$libraries,libgmock-dev,libgtest-dev,libstdc++-12-dev,protobuf-compiler-grpc" \
    bookworm root
  # Links to absolute paths would lead out of it.
  find root -type l -lname '/*' | while read -r link; do ln -sfnr "root$(readlink "$link")" "$link"; done
  # The code generators are this machine's.
  ln -sf /usr/bin/{protoc,grpc_cpp_plugin} root/usr/bin/
  mv root "$root"
fi

export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig
cmake -S "$checkout" -B "$made" -G Ninja --log-level=WARNING -DMARKVAL_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "-DCMAKE_SYSROOT=$root" \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
  -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY >/dev/null
cmake --build "$made" -j "$(nproc)" --target unit_tests markval

expect "$solved" qemu-aarch64 -L "$root" "$made/markval" solve model.csv --gamma 0.5 --json
# Each core takes a share of the tests.
seq 0 $(($(nproc) - 1)) | GTEST_TOTAL_SHARDS=$(nproc) xargs -P 0 -I {} \
  env GTEST_SHARD_INDEX={} qemu-aarch64 -L "$root" "$made/unit_tests" --gtest_brief=1
echo "ARM64 works."

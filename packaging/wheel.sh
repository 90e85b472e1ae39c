#!/usr/bin/env bash
# Adds the program to the client's wheel, as a second wheel that needs only glibc 2.28.
#
#   wheel.sh CLIENT_WHEEL TOOLCHAIN
#
# The objects in build/ are linked again by conda-forge's toolchain, which has that glibc. Libraries
# are linked statically where Debian has an archive, since each shared one slows the start. The rest
# are bundled, as are all under the LGPL, so that users can replace them.
set -euo pipefail
client=$1 toolchain=$2
machine=$(uname -m)
system=/usr/lib/$machine-linux-gnu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

wheel unpack --dest "$work" "$client" >/dev/null
root=$(echo "$work"/markval-*)
data=$root/${root##*/}.data
info=$root/${root##*/}.dist-info
program=$data/scripts/markval
bundle=$data/data/libexec/markval
mkdir -p "${program%/*}" "$bundle" "$info/licenses"

cross=$toolchain/bin/$machine-conda-linux-gnu
"$cross-gcc" -O2 -c packaging/old_glibc.c -o "$work/old_glibc.o"
"$cross-g++" -o "$program" -s -pie -pthread \
  build/client/CMakeFiles/markval.dir/cli/main.cc.o "$work/old_glibc.o" \
  -Wl,--gc-sections,--as-needed,-z,relro,-rpath-link,"$toolchain/lib" \
  -Wl,--whole-archive "$system/libgrpc++_reflection.a" -Wl,--no-whole-archive \
  -Wl,--start-group build/{client,server,proto}/libmarkval_*.a \
  "$system"/lib{grpc++,grpc,gpr,upb,address_sorting,re2,protobuf,absl_*}.a \
  "$system"/lib{cares,ssl,crypto,z,lzma,sqlite3,utf8proc,archive}.a -Wl,--end-group \
  "$system"/lib{csv,hwy,hwy_contrib,prometheus-cpp-core}.so \
  "$toolchain"/lib/lib{fmt,microhttpd,gnutls}.so -ldl -lrt
# The first folder is the bundle's once installed, and the second its place in the wheel, for audits.
patchelf() { "$toolchain/bin/patchelf" "$@"; }
patchelf --force-rpath --set-rpath "\$ORIGIN/../libexec/markval:\$ORIGIN/../data/libexec/markval" "$program"

# credit NAME VERSION SOURCE NOTICE...
credit() {
  mkdir -p "$info/licenses/$1"
  cp -L --backup=numbered "${@:4}" "$info/licenses/$1"
  echo "$1 $2, whose source is in $3" >>"$work/credits"
}

mapfile -t libraries < <(LD_LIBRARY_PATH=$toolchain/lib ldd "$program" |
  awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $3 }')
for library in "${libraries[@]}"; do
  "$cross-strip" -o "$bundle/${library##*/}" "$library"
  [[ $library == "$toolchain"/* ]] || continue
  record=$(grep -lF "\"lib/${library##*/}\"" "$toolchain"/conda-meta/*.json)
  mapfile -t notices < <(find "$(jq -r .extracted_package_dir "$record")" -path '*/licenses/*' -type f)
  credit "$(jq -r .name "$record")" "$(jq -r .version "$record")" conda-forge "${notices[@]}"
done
# Under their usual names, these two would be taken for the system's, which may be older.
for name in libstdc++.so.6 libgcc_s.so.1; do
  mv "$bundle/$name" "$bundle/${name/./-markval.}"
  patchelf --set-soname "${name/./-markval.}" "$bundle/${name/./-markval.}"
  for file in "$program" "$bundle"/*; do patchelf --replace-needed "$name" "${name/./-markval.}" "$file"; done
done
patchelf --force-rpath --set-rpath "\$ORIGIN" "$bundle"/*
for package in libc-ares-dev libre2-dev $(grep -E '^lib|-dev$' docker/build-packages.txt); do
  [[ $package =~ ^lib(gnutls|microhttpd) ]] ||
    credit "$package" "$(dpkg-query -W -f '${source:Version}' "$package")" "Debian 12" \
      "/usr/share/doc/$package/copyright"
done
cp -rL /usr/share/common-licenses "$info/licenses" # Debian's notices refer to these.
{
  echo "The program holds or bundles these. Each has its notices in a folder beside this file."
  sort -u "$work/credits"
} >"$info/licenses/NOTICE"

# auditwheel would count the bundled libstdc++ against the tag, so this checks what it rests on.
newest=$(objdump -T "$program" "$bundle"/* | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -1)
if [[ $(printf '%s\n' "$newest" GLIBC_2.28 | sort -V | tail -1) != GLIBC_2.28 ]]; then
  echo "The wheel would need $newest." >&2
  exit 1
fi
sed -i -e "s/^Tag: .*/Tag: py3-none-manylinux_2_28_$machine/" \
  -e 's/^Root-Is-Purelib: .*/Root-Is-Purelib: false/' "$info/WHEEL"
wheel pack --dest-dir "${client%/*}" "$root" >/dev/null

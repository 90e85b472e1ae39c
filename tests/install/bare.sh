#!/usr/bin/env bash
# Runs the README's two commands on the last commit, in a root that has nothing installed.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

bare_root root
git -C "$checkout" archive --prefix=markval/ HEAD | tar -C root/root -x
within root 'cd ~/markval; ./dev demo; ./dev test'
echo "Both work in a bare root."

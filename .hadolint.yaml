# Debian keeps only the latest version of a package, so a pinned one would soon not install.
ignored: [DL3008]

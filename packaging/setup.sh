#!/bin/sh
# Sees to Qt's system libraries and builds .venv. It is quick when there is nothing to do.
set -eu
cd "$(dirname "$0")/.."
PYTHON="${PYTHON:-python3}"

# Qt loads these at run time. Without a font it draws no text.
DEBIAN_PACKAGES="fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0
libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0
libxcb-shape0 libxcb-xkb1 libxkbcommon-x11-0"
FEDORA_PACKAGES="dejavu-sans-fonts dbus-libs fontconfig glib2 libglvnd-egl libglvnd-glx
libxkbcommon-x11 xcb-util-cursor xcb-util-image xcb-util-keysyms xcb-util-renderutil xcb-util-wm"

is_installed() {
    # Newer Debian and Ubuntu releases add t64 to some names.
    dpkg-query -W -f '${Status}\n' "$1" "$1t64" 2>/dev/null | grep -q 'ok installed'
}

missing=""
if command -v dpkg-query >/dev/null; then
    for package in $DEBIAN_PACKAGES; do
        is_installed "$package" || missing="$missing $package"
    done
    "$PYTHON" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
    install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq$missing"
elif command -v dnf >/dev/null; then
    for package in $FEDORA_PACKAGES; do
        rpm -q --quiet "$package" || missing="$missing $package"
    done
    install="dnf install -y$missing"
fi
if [ -n "$missing" ] && [ "$(id -u)" = 0 ]; then
    sh -c "$install"
elif [ -n "$missing" ]; then
    printf "Qt needs system libraries. Run this line, then make again:\n\n    sudo sh -c '%s'\n\n" "$install" >&2
    exit 1
fi

wanted="$({ pwd; cat pyproject.toml packaging/constraints.txt; } | cksum)"
if [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
    if ! "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "UQViewer needs Python 3.11 or newer; name one, as in: make PYTHON=python3.12" >&2
        exit 1
    fi
    echo "Installing UQViewer and its libraries into .venv"
    "$PYTHON" -m venv .venv
    .venv/bin/python -m pip install --quiet -c packaging/constraints.txt -e ".[dev]"
    echo "$wanted" >.venv/installed
fi

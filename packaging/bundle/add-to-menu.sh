#!/bin/sh
# Puts the bundle that holds this script into the user's application menu.
# For every user, run it as root with XDG_DATA_HOME=/usr/local/share.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
data="${XDG_DATA_HOME:-$HOME/.local/share}"
icons="$data/icons/hicolor/scalable/apps"
mkdir -p "$data/applications" "$icons"
cp "$here/uqviewer.svg" "$icons/"

# A desktop entry escapes an argument once for its quotes, and once more as a value.
program="$(printf '%s' "$here/uqviewer" | sed 's/[\\"`$]/\\&/g; s/\\/\\\\/g; s/%/%%/g')"
{
    grep -v '^Exec=' "$here/uqviewer.desktop"
    printf 'Exec="%s" %%f\n' "$program"
} >"$data/applications/uqviewer.desktop"
echo "UQViewer is in the application menu. To take it out, delete $data/applications/uqviewer.desktop."

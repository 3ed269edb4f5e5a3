#!/usr/bin/env bash
# Runs the Windows set-up, tests or bundle on Linux, with Windows CPython and wheels under Wine.
#
#     packaging/windows/wine.sh test [PYTEST ARGUMENTS]
#     packaging/windows/wine.sh python [ARGUMENTS]
#     packaging/windows/wine.sh bundle
#
# Everything is kept in build/windows, or in $WINDOWS_BUILD. Z:\ is the root folder.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=$(realpath -m "${WINDOWS_BUILD:-build/windows}")
compiler=x86_64-w64-mingw32

for tool in wine $compiler-gcc micromamba; do
    if ! command -v $tool >/dev/null; then
        echo "$tool is missing. Install micromamba, and on Debian run:" >&2
        echo "    sudo apt-get install wine wine64 gcc-mingw-w64-x86-64-win32" >&2
        exit 1
    fi
done

windows_path() { printf 'Z:%s\n' "${@//\//\\}"; }

# Python's standard streams must be pipes under Wine. NumPy and SimpleITK need Microsoft's C and
# C++ libraries in place of Wine's own, and a crash must not wait for a debugger.
in_wine() {
    WINEPREFIX=$home/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase,msvcp140,vcruntime140=n,b;winedbg.exe=d" \
        WINEPATH=$(windows_path "$home/python" "$home/python/Library/bin" | paste -sd ';') \
        LC_ALL=C.UTF-8 KMP_AFFINITY=disabled QT_QPA_PLATFORM=offscreen \
        QT_QPA_FONTDIR=$(windows_path /usr/share/fonts/truetype/dejavu) \
        PIP_NO_INDEX=1 PIP_COMPILE=0 PIP_FIND_LINKS=$(windows_path "$home/wheels") \
        PYTHON=$(windows_path "$home/python/python.exe") VENV=$(windows_path "$home/venv") \
        wine "$@" </dev/null 2>&1 | cat
}

# Makes a library that passes each call on, from lines of the form "name = library.other_name".
forwarding_library() {
    { echo EXPORTS; cat; } >"$home/forwarded.def"
    $compiler-gcc -shared -x c /dev/null -x none "$home/forwarded.def" -o "$home/python/$1"
}

install_python() {
    micromamba create --yes --quiet --prefix "$home/python" --platform win-64 \
        --channel conda-forge python=3.11 icu
    # Windows 10 has two libraries that Wine 8 lacks. Rust extensions need one, and Qt the other.
    echo "ProcessPrng = advapi32.SystemFunction036" | forwarding_library bcryptprimitives.dll
    cp "$home"/python/Library/bin/icu{uc,dt}[0-9]*.dll "$home/python"
    local icu
    icu=$(basename "$home"/python/icuuc[0-9]*.dll .dll)
    $compiler-objdump -p "$home/python/$icu.dll" | grep -oE '\b(ucnv|UCNV)_\w+' | sort -u |
        sed -E "s/(.*)_[0-9]+$/\1 = $icu.&/" | forwarding_library icuuc.dll
}

# The versions are those in .venv, less its GPU libraries, and with what only Windows needs.
download_wheels() {
    .venv/bin/python -m pip freeze --all --exclude-editable |
        grep -viE '^(nvidia|cuda|triton|uqviewer|pyinstaller)' | sed 's/+.*//' >"$home/wheels.txt"
    .venv/bin/python -m pip download --quiet --no-deps --only-binary=:all: --dest "$home/wheels" \
        --platform win_amd64 --python-version 3.11 --requirement "$home/wheels.txt" \
        "$(grep ^pyinstaller== packaging/constraints.txt)" pyinstaller-hooks-contrib \
        altgraph colorama pefile pywin32-ctypes
}

mkdir -p "$home"
[ -e "$home/python/icuuc.dll" ] || install_python
wanted=$({ pwd; cat pyproject.toml packaging/constraints.txt; } | cksum)
if [ "$(cat "$home/installed" 2>/dev/null)" != "$wanted" ]; then
    download_wheels
    in_wine cmd /c 'packaging\windows\setup.cmd'
    echo "$wanted" >"$home/installed"
fi

case ${1:-test} in
test) in_wine cmd /c 'packaging\windows\test.cmd' "${@:2}" ;;
python) in_wine "$home/venv/Scripts/python.exe" "${@:2}" ;;
bundle) in_wine "$home/python/python.exe" packaging/bundle/build.py ;;
*) echo "Give test, python or bundle." >&2 && exit 2 ;;
esac

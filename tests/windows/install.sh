#!/bin/sh
# Put Windows Python, with this project and its tests' packages, in .peers/windows.
# Needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -eu
root=$PWD/.peers/windows
py=$root/python
uv=$PWD/.venv/bin/uv

if [ ! -e "$root/ready" ]; then
    micromamba create --yes --quiet --root-prefix "$root/mamba" --prefix "$py" \
        --platform win-64 --channel conda-forge python=3.12
    rm -rf "$py/DLLs/_wmi.pyd" "$py/lib"  # the first crashes Wine 8, and the second hides Lib
    tests/windows/wine wineboot --init
    tests/windows/wine winecfg -v win10

    # Wheels built with Rust import a library that Wine 8 lacks.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' \
        > "$root/random.def"
    echo | x86_64-w64-mingw32-as -o "$root/empty.o"
    x86_64-w64-mingw32-ld --shared -e 0 "$root/empty.o" "$root/random.def" \
        -o "$root/prefix/drive_c/windows/system32/bcryptprimitives.dll"
    touch "$root/ready"
fi

"$uv" pip install --quiet --target "$py/Lib/site-packages" --only-binary :all: \
    --python-platform windows --python-version 3.12 --requirements pyproject.toml --extra dev pip
"$uv" build --quiet --wheel --clear --out-dir "$root/dist"
# Only a Windows pip writes recorder.exe and replay.exe.
tests/windows/wine python -m pip install --quiet --no-index --no-deps --no-compile \
    --force-reinstall "$root"/dist/*.whl

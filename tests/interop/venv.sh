# Sourced by the install scripts, from the top of the checkout.

# peer_env PYTHON NAME REQUIREMENT...
# Keeps .peers/NAME a virtual environment of that Python, with those requirements.
peer_env() {
    local python=$1 folder=.peers/$2 wanted
    shift 2
    wanted="$("$python" -V) $*"
    [[ -f $folder/installed && $(<"$folder/installed") == "$wanted" ]] && return
    echo "Installing $*"
    "$python" -m venv --clear --without-pip "$folder"
    .venv/bin/python -m uv pip install --quiet --compile-bytecode --python "$folder" "$@"
    echo "$wanted" >"$folder/installed"
}

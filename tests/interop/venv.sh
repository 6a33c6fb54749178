# Sourced by the install scripts, from the top of the checkout.

# peer_env NAME REQUIREMENT...
# Keeps .peers/NAME a virtual environment with those requirements, on the project's own Python.
peer_env() {
    local folder=.peers/$1 wanted
    shift
    wanted="$(.venv/bin/python -V) $*"
    [[ -f $folder/installed && $(<"$folder/installed") == "$wanted" ]] && return
    echo "Installing $*"
    .venv/bin/python -m venv --clear --without-pip "$folder"
    .venv/bin/python -m pip --python "$folder/bin/python" install \
        --quiet --disable-pip-version-check --compile "$@"
    echo "$wanted" >"$folder/installed"
}

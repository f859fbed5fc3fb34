# shellcheck shell=bash
# What the tests that start a runner share. They set $tests to this folder.
# shellcheck source=tools/tests/helpers.sh
source "${tests:?}/helpers.sh"
mkdir 'temp files'
export TMPDIR="$PWD/temp files"
unset RANK WORLD_SIZE OMPI_COMM_WORLD_RANK PMI_RANK SLURM_PROCID
# shellcheck disable=SC2034
ours=("$ringcheck" runner '{dir}' --backend cpu)
mock=("$tests/mock-runner" "$ringcheck" '{dir}')

# cases NAME...: writes a small case of each name, and lists their files in $files
cases() {
    files=()
    for name in "$@"; do
        files+=("$name.json")
        printf '{"lengths": [16], "ranks": 2, "seed": %s}' "$(cksum <<<"$name" | cut -d' ' -f1)" >"$name.json"
    done
    rm -f starts hanging
}

is_clean() {
    local pid
    [[ -z $(ls -A "$TMPDIR") ]] || return 1
    touch pids
    while read -r pid; do
        [[ ! -e /proc/$pid ]] || return 1
    done <pids
    rm pids
}

# mocked STATUS FLAGS...: verifies the mock runner on $files
mocked() {
    expect "$1" verify "${files[@]}" "${@:2}" -- "${mock[@]}"
    is_clean || fail "a process or a temporary folder is left"
}

started() {
    [[ $(wc -l <starts) == "$1" ]] || fail "the runner was started $(wc -l <starts) times, not $1"
}

# eventually COMMAND...
eventually() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.1
    done
    fail "never: $*"
}

# xml FILE XPATH VALUE
xml() {
    [[ $(xmllint --xpath "$2" "$1") == "$3" ]] || fail "$2 in $1 is not $3"
}

# shellcheck shell=bash disable=SC2034
# Installing and building, for the scripts beside this one and for CI. All of it talks on stderr, so
# that stdout is the program's alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Each need is a Debian package, then the command, header or file that shows it is there.
product_needs=(gcc:cc g++:c++ make:make cmake:cmake libopenblas-openmp-dev:openblas_config.h
    libjansson-dev:jansson.h librandom123-dev:Random123/philox.h libxml2-dev:xml2-config
    pkgconf:pkg-config)
test_needs=(libcmocka-dev:cmocka.h libmpfr-dev:mpfr.h libxml2-utils:xmllint)

is_present() {
    case $1 in
    /*) [[ -e $1 ]] ;;
    # Most distributions but Debian keep OpenBLAS's headers in a folder of their own.
    *.h) printf '#if !__has_include(<%s>) && !__has_include(<openblas/%s>)\n#error\n#endif\n' "$1" "$1" |
        cc -E -x c - >/dev/null 2>&1 ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

as_root() {
    if [[ $EUID == 0 ]]; then
        "$@"
    elif [[ -t 0 ]]; then
        sudo "$@"
    else
        sudo -n "$@"
    fi
}

install_missing() {
    local need missing=()
    for need in "$@"; do
        is_present "${need#*:}" || missing+=("${need%%:*}")
    done
    [[ ${#missing[@]} != 0 ]] || return 0
    echo "Installing ${missing[*]}"
    # One unreachable repository fails the update, and need not stop the install.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" </dev/null >/dev/null && return
    echo "apt could not install these missing packages (their Debian names): ${missing[*]}"
    exit 2
} >&2

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local log
    log=$("$@" 2>&1) && return
    printf '%s\n' "$log"
    exit 2
} >&2

# build FOLDER TARGET [CMAKE_OPTION...]: a folder keeps the options that it was given before.
build() {
    local folder=$1 target=$2
    shift 2
    [[ -x $folder/ringcheck ]] || echo "Building $target in $folder" >&2
    quietly cmake -S "$root" -B "$folder" "$@"
    quietly cmake --build "$folder" --target "$target" --parallel "$(nproc)"
}

# run_tests FOLDER [CTEST_OPTION...]: few tests keep every core busy, so two run at once, and their
# idle threads must not spin.
run_tests() {
    OMP_WAIT_POLICY=passive ctest --test-dir "$1" --parallel 2 --output-on-failure --no-tests=error "${@:2}"
}

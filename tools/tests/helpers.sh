# shellcheck shell=bash
# What the tests of the command line share. Their first argument is the program, and they run in a
# scratch folder.
ringcheck=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

fail() {
    printf 'FAILED: %s\nafter: ringcheck %s\n' "$1" "$last_arguments"
    cat output
    exit 1
}

# expect STATUS ARGUMENTS...
expect() {
    local wanted=$1 status=0
    shift
    last_arguments=$*
    "$ringcheck" "$@" >output 2>&1 || status=$?
    [[ $status == "$wanted" ]] || fail "exit status $status, not $wanted"
}

# shows TEXT...: each is in the last output, or in $file if that is set
shows() {
    for text in "$@"; do
        grep -qF -- "$text" "${file:-output}" || fail "no \"$text\" in ${file:-the output}"
    done
}

lacks() {
    ! grep -qF -- "$1" output || fail "\"$1\" is in the output"
}

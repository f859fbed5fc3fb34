#!/usr/bin/env bash
# What --json, --junit and --out replace and leave. usage: outputs.sh RINGCHECK GROUP
set -euo pipefail
tests=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/tests/runners.sh
source "$tests/runners.sh"
run=(run --lengths 8 --backend cpu)

# spares FILE ARGUMENTS...: the command is exit 2 before any work, and the file stays as it is
spares() {
    cp -L "$1" spared
    expect 2 "${@:2}"
    lacks PASS
    cmp -s "$1" spared || fail "$1 was harmed"
}

test_foreign_files() {
    cases a b
    expect 0 verify a.json --dtype fp64 --ranks 1 --keep k --json k/results.json --junit k/results.xml -- "${ours[@]}"
    local tensors=(k/ranks-1/*-0-normal/{in,out}.0.safetensors) path
    local reference=(reference --in "${tensors[0]}" --out)
    expect 0 "${reference[@]}" truth
    expect 0 list a.json --json list.json
    cp "$tests/mock-runner" script
    ln -s b.json link
    ln b.json hard-link
    echo '{"format": 1, "results": [{"name": "a", "verdict": "fail"}]}' >by-hand.json
    echo '<testsuites><testsuite name="pytest"/></testsuites>' >pytest.xml
    sed 's|</testsuites>|<testsuite name="pytest"/>&|' k/results.xml >merged.xml
    for path in a.json link hard-link script by-hand.json list.json pytest.xml merged.xml k/manifest.json \
        k/ranks-1/*-0-normal/case.json "${tensors[@]}"; do
        spares "$path" "${run[@]}" --json "$path"
        shows 'not an earlier output of its kind'
        spares "$path" "${run[@]}" --junit "$path"
        spares "$path" "${reference[@]}" "$path"
    done
    spares a.json run --json ./?.json
    spares truth "${run[@]}" --json truth
    spares k/results.xml "${run[@]}" --json k/results.xml
    spares k/results.json "${run[@]}" --junit k/results.json
    spares k/results.json list --json k/results.json
    spares k/results.json "${reference[@]}" k/results.json
    # shellcheck disable=SC2016
    expect 2 verify a.json --json late -- sh -c 'echo mine >late && exec "$@"' sh "${ours[@]}"
    file=late shows mine

    touch empty
    tr -d ' \n' <k/results.json >reformatted.json
    for path in empty k/results.json reformatted.json /dev/null; do
        expect 0 check k --json "$path" --junit k/results.xml
    done
    file=empty shows '"results"'
    expect 0 "${reference[@]}" truth
    expect 0 list --json list.json
    ln -s /dev/stdout stream
    expect 0 "${run[@]}" --json stream --junit >(cat >/dev/null)
    shows 'PASS case' '"results"'

    for path in new/k/manifest.json new/k/./runner.log new/k/ranks-2 new/k new new/k/other/results.json; do
        expect 2 verify a.json --keep new/k --json "$path" -- "${ours[@]}"
        [[ ! -e new ]] || fail "work began"
    done
    expect 0 verify a.json --json new/results.json --junit "$PWD/new/k/results.xml" --keep new/k/ -- "${ours[@]}"
    [[ -s new/results.json && -s new/k/results.xml ]] || fail "a report is missing"
}

green() {
    expect 0 "${run[@]}" --json link --junit results.xml
}

are_gone() {
    [[ ! -e results.json && ! -e results.xml && -L link ]] || fail "an earlier report is left"
}

test_stale_reports() {
    local words arguments
    cases hangs
    ln -s results.json link
    while read -r words; do
        green
        read -ra arguments <<<"${words/REPORTS/--json link --junit=results.xml}"
        expect 2 "${arguments[@]}"
        are_gone
    done <<'CASES'
run REPORTS --no-such-flag
run --no-such-flag REPORTS
run --lengths REPORTS
run --heads many REPORTS --max-ranks 0
run REPORTS no-such-fixture
run REPORTS --expect none.json
rnu REPORTS
verify REPORTS
verify hangs.json REPORTS -- ./no-such-program
check nowhere REPORTS
compare stray REPORTS
CASES
    green
    expect 2 "${run[@]}" --json link --junit /dev/full
    [[ ! -e results.json ]] || fail "a green report is left after exit 2"

    green
    "$ringcheck" verify hangs.json --json link --junit results.xml -- "${mock[@]}" >output 2>&1 &
    eventually test -e hanging
    kill -KILL $!
    are_gone
    eventually is_clean

    green
    chmod 640 results.json
    green
    [[ -L link && $(stat -c %a results.json) == 640 ]] || fail "the link or the mode is lost"
    spares results.json run --json link --expect results.json
    spares results.json run --bad --json results.json --expect=link
    spares results.json run --json results.json --expcet link
    spares results.json verify --bad -- runner --json results.json
    spares hangs.json run --bad --json hangs.json
    expect 0 run --json link --help
    [[ -s results.json ]] || fail "--help removed a report"
}

"test_$2"

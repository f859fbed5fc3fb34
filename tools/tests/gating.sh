#!/usr/bin/env bash
# When a job is green, and when it is not. usage: gating.sh RINGCHECK GROUP
set -euo pipefail
tests=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/tests/runners.sh
source "$tests/runners.sh"

# earlier NAME=VERDICT...
earlier() {
    local pair results=''
    for pair in "$@"; do
        results+=",{\"name\": \"${pair%=*}\", \"verdict\": \"${pair#*=}\"}"
    done
    echo "{\"format\": 1, \"results\": [${results#,}]}" >earlier.json
}

test_gating() {
    cases right wrong refuses
    mocked 1 --json before.json --junit before.xml --keep runs
    xml before.xml 'concat(/*/@tests, /*/@failures, /*/@errors, /*/@skipped)' 3101
    xml before.xml 'contains(//testcase[@name="wrong"]/failure, "ringcheck verify wrong.json")' true
    mocked 0 --expect before.json --junit after.xml
    shows 'known failures: wrong'
    xml after.xml 'concat(/*/@failures, /*/@skipped)' 02
    mocked 1 --expect before.json --head-dim 32
    shows 'new failures: wrong'
    mocked 2 --expect before.json --json before.json
    shows 'would replace the input'

    earlier right=fail wrong=fail refuses=refused gone=pass
    expect 0 check runs --expect earlier.json
    shows 'fixed: right' 'passed before, not selected now: 1'
    earlier right=pass wrong=pass
    expect 1 check runs --expect earlier.json
    shows 'new failures: wrong'
    earlier wrong=fail refuses=pass
    expect 1 check runs --expect earlier.json --junit lost.xml
    shows 'now refused or skipped: refuses'
    xml lost.xml 'string(//failure/../@name)' refuses
    earlier right=passed
    expect 2 check runs --expect earlier.json
    shows 'result 0 needs'

    earlier right=pass one-rank=pass
    expect 1 run right.json one-rank --max-tokens 100 --backend cpu --expect earlier.json --forward-only
    shows 'now refused or skipped: one-rank'
    expect 1 run right.json --backend cpu --min-judged 2 --accumulate input --junit run.xml
    xml run.xml 'string(//testcase/@classname)' ringcheck.run.cpu
    printf '%s' '{"name": "<\u0001\uFFFE&\">", "lengths": [3]}' >markup.json
    expect 0 bench markup.json --backend cpu --junit bench.xml
    xml bench.xml 'string(//testcase/@name)' '<????&">'
}

test_changed_verdicts() {
    cases right wrong exits refuses
    mocked 1 --keep runs --json before.json
    mocked 0 --expect before.json
    earlier wrong=fail exits=crash refuses=inconclusive
    expect 0 check runs --expect earlier.json
    earlier wrong=crash exits=crash
    expect 1 check runs --expect earlier.json
    shows 'wrong: it was a crash, and is a fail'
    for verdict in fail hang; do
        earlier wrong=fail "exits=$verdict"
        expect 1 check runs --expect earlier.json --junit changed.xml
        xml changed.xml "contains(//error, 'it was a $verdict, and is a crash')" true
    done
    for verdict in fail crash; do
        earlier wrong=fail exits=crash "refuses=$verdict"
        expect 1 check runs --expect earlier.json --junit lost.xml
        shows 'failed before, now refused or skipped: refuses'
        xml lost.xml 'string(//failure/../@name)' refuses
    done
    earlier one-rank=fail
    expect 1 run right.json one-rank --max-tokens 100 --backend cpu --expect earlier.json
    shows 'failed before, now refused or skipped: one-rank'

    # The same crash, but before anything could be judged.
    rm runs/ranks-2/*-exits-0-*/out.1.safetensors
    expect 1 check runs --expect before.json
    shows 'exits: fewer of its runs'
}

# spoilt STATUS DAMAGE FLAGS...: see mock-runner for DAMAGE
spoilt() {
    DAMAGE=$2 mocked "$1" "${@:3}"
}

test_changed_failures() {
    local one_row='dq 1 \x80\x42' baseline
    cases spoilt right
    spoilt 1 "$one_row" --json before.json
    # Without the fields that the first release lacks.
    sed -E 's/"(kinds|judged_runs|unjudged_runs)"/"no \1"/' before.json >released.json
    for baseline in before.json released.json; do
        spoilt 0 "$one_row" --expect "$baseline"
        spoilt 0 "$one_row" --expect "$baseline" --seed 5
        spoilt 0 'dq 1 \xC0\x42' --expect "$baseline"
        spoilt 1 "$one_row;dk 1 \x80\x42" --expect "$baseline" --json spread.json
        file=spread.json shows '"difference": "dk is wrong, and was not"'
        spoilt 1 'dq 1 \x80\x4A' --expect "$baseline"
        shows 'spoilt: on normal inputs dq has'
        spoilt 1 'dq 1 \x80\x4A' --expect "$baseline" --seed 5
        spoilt 1 'dq 1 \xC0\x7F' --expect "$baseline"
        spoilt 1 'dq 2048 \x80\x40' --expect "$baseline"
        [[ $baseline == released.json ]] || shows '32 wrong rows, up from 1'
        spoilt 1 "$one_row;cut" --expect "$baseline"
        shows 'fewer of its runs'
    done
    spoilt 0 "$one_row" --expect spread.json
    spoilt 0 "$one_row" --expect before.json --forward-only
    lacks fixed
    spoilt 0 '' --expect before.json
    shows 'fixed: spoilt'
    echo '{"format": 1, "results": [{"name": "spoilt", "verdict": "fail",
        "tensors": {"dq": {"passed": false}}}]}' >by-hand.json
    spoilt 0 'dq 2048 \xC0\x7F' --expect by-hand.json
    spoilt 1 'dk 1 \x80\x42' --expect by-hand.json
}

test_unreached() {
    cases right exits later last
    expect 0 emit runs "${files[@]}"
    expect 1 check runs --json nothing.json
    expect 1 check runs --expect nothing.json
    shows 'nothing was judged'
    ! "$tests/mock-runner" "$ringcheck" "$PWD/runs/ranks-2" >/dev/null || fail "the runner lived"
    expect 1 check runs --json before.json
    expect 1 check runs --expect before.json --min-judged 3 --junit after.xml
    shows 'known failures: exits' 'not known failures: later, last' '2 judged, and --min-judged'
    xml after.xml 'string(/*/@errors)' 2
    earlier exits=crash later=crash last=crash
    expect 1 check runs --expect earlier.json
    # Nor does such a result excuse a crash on a later day.
    expect 1 check runs exits --expect nothing.json

    # Each start gets as far as a case of its own.
    cases segfaults segfaults-too right
    mocked 1 --json crashes.json
    mocked 0 --expect crashes.json --min-judged 3
    expect 1 verify segfaults.json segfaults-too.json --expect crashes.json -- false
    shows 'nothing shows that it reached this case' 'nothing was judged'

    # After its first crash, the runner cannot start.
    # shellcheck disable=SC2016
    local once=(sh -c 'mkdir started && exec "$@"' sh)
    cases right exits later last
    expect 1 verify "${files[@]}" --expect earlier.json -- "${once[@]}" "${mock[@]}"
    shows 'known failures: exits' 'not known failures: later, last'
    local series=(fuzz --cases 6 --max-tokens 20 --max-ranks 2 --min-judged 1)
    rmdir started
    expect 1 "${series[@]}" --json fuzz.json -- "${once[@]}" "${ours[@]}"
    rmdir started
    expect 1 "${series[@]}" --expect fuzz.json -- "${once[@]}" "${ours[@]}"
    shows 'not known failures: fuzz-0-'
    lacks shrunk

    # Three known crashes, and the job ends before the fourth case.
    cases segfaults-{a,b,c} right
    earlier segfaults-{a,b,c}=crash
    mocked 1 --expect earlier.json --junit stopped.xml
    xml stopped.xml 'contains(//failure, "died three times")' true
}

test_bad_exits() {
    cases right fails-at-exit
    mocked 1 --json before.json --junit before.xml
    shows 'PASS fails-at-exit' '2 passed, 0 failed' '| free(): invalid pointer' \
        'CRASH runner-exit-ranks-2: every run was finished, and then the runner exited with status 134'
    file=before.json shows '"verdict": "crash"' 'free(): invalid pointer'
    xml before.xml 'string(//error/../@name)' runner-exit-ranks-2
    mocked 1 --expect before.json
    shows 'new failures: runner-exit-ranks-2'
    mocked 1 --min-judged 3
    shows '2 judged'

    cases exits fails-at-exit
    earlier exits=crash
    mocked 1 --expect earlier.json
    shows 'known failures: exits' 'CRASH runner-exit-ranks-2'
    started 2

    # A known error file does not excuse what the runner reports once it has gone on to the end.
    cases raises-and-goes-on fails-at-exit
    earlier raises-and-goes-on=crash
    mocked 1 --expect earlier.json
    shows 'known failures: raises-and-goes-on' 'CRASH runner-exit-ranks-2'

    # shellcheck disable=SC2016
    expect 1 fuzz --cases 2 --max-tokens 20 --ranks 2 --junit fuzz.xml -- sh -c '"$@"; kill -ABRT $$' sh "${ours[@]}"
    shows 'killed by signal 6' ' 0 failed'
    xml fuzz.xml 'string(/*/@errors)' 1
}

# Refuses one allocation after another. usage: gating.sh RINGCHECK out_of_memory MOCK_MEMORY
test_out_of_memory() {
    cases right wrong
    mocked 1 --keep runs --heads 1 --head-dim 8
    refuse_each "$1" posix_memalign 1 2 check runs
    refuse_each "$1" posix_memalign 29 2 run right.json --heads 1 --backend cpu
    OMP_NUM_THREADS=2 OMP_STACKSIZE=1000000G expect 2 run --lengths 700 --backend cpu
    shows 'Thread creation failed'
    # libc's own callers of malloc may do without.
    refuse_each "$1" malloc 97 '[02]' check runs right --json results.json
}

# refuse_each MOCK FUNCTION STRIDE STATUSES ARGUMENTS...
refuse_each() {
    local call status
    for ((call = 1; ; call += $3)); do
        rm -f refused
        status=0
        last_arguments="${*:5}, without call $call of $2"
        OMP_NUM_THREADS=1 LD_PRELOAD=$1 REFUSE="$2 $call" "$ringcheck" "${@:5}" >output 2>&1 || status=$?
        [[ -e refused ]] || break
        # shellcheck disable=SC2053
        [[ $status == $4 ]] || fail "exit status $status"
        [[ $status == 2 ]] || shows 'PASS right'
        [[ $status != 2 || ! -e results.json ]] || fail "a report is left"
        lacks SKIP
    done
    ((call > 10 * $3)) || fail "the mock refused too little"
}

test_inconclusive() {
    local flat=(--lengths 64 --softcap 0.00001 --forward-only)
    expect 1 verify "${flat[@]}" --json results.json -- "$ringcheck" runner '{dir}'
    shows 'INCONCLUSIVE case' 'twice the scale' 'settle' '1 inconclusive' 'nothing was judged'
    earlier case=pass
    expect 1 run "${flat[@]}" --backend cpu --expect earlier.json --json lost.json
    file=lost.json shows '"change": "lost pass"' '"cause": null'
    expect 0 run --lengths 64 --backend cpu --expect results.json
}

test_kinds_and_scores() {
    expect 2 emit runs --lengths 40 --scores bf16
    shows 'one of wide, input, tf32'
    expect 0 emit runs --lengths 40 --scores input
    file=runs/manifest.json shows '"scores": "input"' '"extreme"'
    expect 0 runner runs/ranks-4
    expect 0 check runs --forward-only --scores wide
    lacks 'no run with extreme'

    # A folder of the first release lists no kinds, and lacks the last two.
    rm -r runs/ranks-4/*-{graded,extreme}
    expect 1 check runs
    shows 'CRASH'
    sed -i -z -E 's/"scores": "input",//; s/"kinds": [[][^]]*[]],//' runs/manifest.json
    expect 0 check runs
    shows 'PASS case' 'there was no run with extreme scores'
    sed -i 's/"cases"/"kinds": ["normal", "later"], &/' runs/manifest.json
    expect 2 check runs
    shows 'kinds[1] is not a kind of input'
}

"test_$2" "${@:3}"

#!/usr/bin/env bash
# verify, emit, check and runner, as a user meets them. usage: verify.sh RINGCHECK GROUP
set -euo pipefail
tests=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/tests/helpers.sh
source "$tests/helpers.sh"
mkdir 'temp files'
export TMPDIR="$PWD/temp files"
unset RANK WORLD_SIZE OMPI_COMM_WORLD_RANK PMI_RANK SLURM_PROCID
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

test_own_ring() {
    expect 0 verify --max-tokens 1000 --accumulate torch.float32 -- "${ours[@]}"
    shows 'PASS more-ranks-than-tokens' 'PASS dtype-fp64' 'PASS s2-rolled' 'SKIP zigzag-2999:' ' 0 failed'
    lacks $'\r'
    is_clean || fail "a temporary folder is left"
    expect 0 verify dtype-fp64 s2-odd-heads --lengths 40 -- "$ringcheck" runner '{dir}' --backend cuda-model
    shows 'REFUSED dtype-fp64: the GPU kernels take' 'PASS s2-odd-heads' '1 passed, 0 failed, 1 refused'

    # shellcheck disable=SC2016
    local launch='echo "$3" >port; for r in $(seq 0 $(($2 - 1))); do
        RANK=$r WORLD_SIZE=$2 "$0" runner "${1#--dir=}" --backend cpu & done; wait'
    expect 0 verify --lengths 30 --ranks 3 -- sh -c "$launch" "$ringcheck" '--dir={dir}' '{ranks}' '{port}:{port}'
    grep -qE '^([0-9]{4,5}):\1$' port || fail "{port} was not replaced"
    expect 1 verify --lengths 30 -- env RANK=0 WORLD_SIZE=3 "${ours[@]}"
    shows 'is for 4 ranks, and the launcher started 3 processes'

    script -qec "$(printf '%q ' "$ringcheck" verify --lengths 30 -- "${ours[@]}")" /dev/null >output </dev/null
    shows '[1/1] running case' 'PASS case'
}

test_deaths() {
    cases first exits exits-quietly second segfaults traceback third binary last
    mocked 1 --json results.json --junit results.xml
    shows 'CRASH exits: the runner exited with status 3: 001-exits-1-peaked/out.0.safetensors is missing' \
        '| the last words' 'CRASH exits-quietly: the runner exited with status 0' \
        'CRASH segfaults: the runner was killed by signal 11' '|   File "ring.py", line 7' \
        '| ValueError: the real cause' '| ?[2J???????????<a b="&">]]> café' '4 passed, 5 failed'
    lacks 'an echo of it'
    started 6
    file=results.json shows '"verdict": "crash"' 'café'
    xml results.xml 'string(//testsuite/@errors)' 5
    xml results.xml 'contains(//testcase[@name="binary"]/error, "]]> café")' true

    cases raises-and-dies innocent poisons victim
    mocked 1
    shows 'CRASH raises-and-dies: rank 0 raised' '| KeyError: last' 'PASS innocent' 'CRASH poisons' 'PASS victim'

    cases fails-at-exit
    mocked 0
    shows 'PASS fails-at-exit' 'note: every run was finished, and then the runner exited with status 134' \
        '| free(): invalid pointer'

    cases a b c d e
    expect 1 verify "${files[@]}" --json dead.json -- sh -c 'echo >>starts; echo "ImportError: no torch"; exit 1'
    shows '| ImportError: no torch' 'died three times running' 'has no {dir}' '0 passed, 3 failed, 2 skipped'
    started 3
    # shellcheck disable=SC2016
    expect 1 verify "${files[@]}" -- sh -c 'for run in "$0"/*; do echo no GPU >"$run/error.0.txt"; exit 1; done' '{dir}'
    shows '| no GPU' '0 passed, 3 failed, 2 skipped'
    expect 1 verify "${files[@]}" --expect dead.json -- false
    expect 2 verify a.json -- ./no-such-program '{dir}'
    shows 'cannot start ./no-such-program: No such file'
    expect 2 verify a.json -- ./a.json
    shows 'Permission denied'
    TMPDIR=nowhere expect 2 verify a.json -- true
    shows 'cannot create a folder in nowhere'
    is_clean || fail "a temporary folder is left"
}

test_hangs() {
    cases first hangs raises-alone last
    mocked 1 --timeout 3 --startup-timeout 60
    shows 'HANG hangs: the runner finished no run in 3 s: 001-hangs-2-' 'CRASH raises-alone: rank 1 raised' \
        '| KeyError: alone' '2 passed, 2 failed'
    cases floods
    mocked 1 --timeout 0.25
    shows 'HANG floods: the runner finished no run in 0.5 s'
    cases lingers
    mocked 0 --timeout 3 --startup-timeout 60
    shows 'PASS lingers' 'the runner had not exited after 3 s'
}

test_broken_files() {
    cases wrong too-long pickle transposed no-gradients integers right
    mocked 1
    shows 'FAIL wrong: out is wrong' 'out.0.safetensors: the file is too long' \
        'FAIL pickle: in 002-pickle-0-normal, out.1.safetensors: not a safetensors file' \
        'out.1.safetensors: out has shape [4, 8, 64], not [8, 4, 64]' 'no tensor "dk"' 'out has dtype I16' \
        '1 passed, 6 failed'
    started 1
    cases no-gradients
    mocked 0 --forward-only --json forward.json
    ! grep -q '"dq"' forward.json || fail "dq was judged"

    cases cut-short forgets once eats-inputs right
    mocked 1 --keep kept/here
    shows 'CRASH cut-short' 'out.1.safetensors is cut short (1 of 2 ranks' 'CRASH forgets' \
        'once-0-normal/out.0.safetensors is missing' 'FAIL eats-inputs: out is wrong' 'PASS right'
    file=kept/here/runner.log shows 'starting the runner'
    [[ $(ls kept/here) == $'manifest.json\nranks-2\nrunner.log' ]] || fail "kept: $(ls kept/here)"
    expect 1 check kept/here
    shows '1 passed, 4 failed'
    mocked 2 --keep kept/here
    shows 'will not replace'

    # The rerun line gives this one case the same treatment.
    cases right "it's wrong" other
    mocked 1 --accumulate=fp32 --timeout 99 --forward-only --head-dim 32 --min-judged 3 --keep 'kept too'
    local rerun status=0
    rerun=$(sed -n 's/^  rerun  *ringcheck //p' output)
    shows "verify 'it'\\''s wrong.json' --accumulate=fp32 --timeout 99 --forward-only --head-dim 32 -- " ' {dir}'
    eval "\"\$ringcheck\" $rerun" >output || status=$?
    [[ $status == 1 ]] || fail "the rerun exited with $status"
    shows '0 passed, 1 failed, 0 skipped'
}

test_refusals() {
    cases refuses declines refuses-too right
    mocked 0 --json results.json
    shows 'REFUSED refuses: no windows' '2 refused: no windows' '1 refused: no reason given' \
        '1 passed, 0 failed, 3 refused'
    started 1
    file=results.json shows '"verdict": "refused"'
    mocked 1 --min-judged 2
    shows '1 judged, and --min-judged asks for 2'
    cases refuses
    mocked 1
    shows 'nothing was judged'
    cases mixed
    mocked 1
    shows 'FAIL mixed: out is wrong'
}

test_interrupts() {
    local signal status
    last_arguments='verify, interrupted'
    for signal in INT TERM HUP KILL; do
        # One runner that ignores SIGTERM is enough, since it costs the grace.
        if [[ $signal == TERM ]]; then cases deaf; else cases hangs; fi
        env --default-signal "$ringcheck" verify "${files[@]}" -- "${mock[@]}" >output 2>&1 &
        eventually test -e hanging
        kill -s "$signal" $!
        status=0
        wait $! 2>/dev/null || status=$?
        [[ $status == $((128 + $(kill -l "$signal"))) ]] || fail "exit status $status after SIG$signal"
        if [[ $signal == KILL ]]; then
            eventually is_clean
        else
            is_clean || fail "a process or a temporary folder is left after SIG$signal"
        fi
    done

    cases wrong exits right
    # The reader has gone before the runner answers.
    env --default-signal "$ringcheck" verify "${files[@]}" -- \
        sh -c 'until [ -e gone ]; do sleep 0.1; done; exec "$@"' sh "${mock[@]}" |
        { exec <&- && touch gone; } && fail "a closed pipe passed"
    is_clean || fail "a process or a temporary folder is left after SIGPIPE"
    status=0
    "$ringcheck" verify right.json -- "${mock[@]}" >&- 2>output || status=$?
    [[ $status == 2 ]] || fail "exit status $status without a standard output"
    is_clean || fail "a process or a temporary folder is left without a standard output"
}

# damaged STATUS COMMAND...: checks a copy of `runs` that the command has changed
damaged() {
    rm -rf copy
    cp -r runs copy
    "${@:2}"
    expect "$1" check copy
}

test_emit_and_check() {
    printf '{"name": "../../up /x", "lengths": [5, 2], "ranks": 2, "window": [3, 0]}' >odd.json
    printf '{"lengths": [9], "ranks": 3}' >three.json
    printf '{"lengths": [0]}' >empty.json
    mkdir runs
    echo mine >runs/notes
    expect 0 emit runs odd.json three.json empty.json
    shows 'runs/ranks-2: 1 case' 'runs/ranks-3: 1 case' 'SKIP empty'
    file=runs/notes shows mine
    local odd=ranks-2/000-------up--x three=ranks-3/001-three
    tr -d ' \n' <"runs/$odd-0-normal/case.json" >keys
    file=keys shows '"format":1' '"kind":"normal"' '"forward_only":false' '"needs":["window"]' '"scale":0.125' \
        '"v_head_dim":64' '"softcap":0.0' '"ulysses":1' '"sinks":false' '"kv_lengths":[5,2]' '"padded_lengths":[8,4]'
    expect 2 emit runs three.json
    shows 'will not replace'
    expect 2 emit runs/notes three.json
    shows 'Not a directory'

    expect 1 check runs
    shows '0 passed, 2 failed, 1 skipped'
    expect 2 runner runs --backend cpu
    shows 'DIR/ranks-N'
    echo earlier >"runs/$odd-0-normal/error.1.txt"
    expect 0 runner runs/ranks-2 --backend cpu
    expect 0 check runs/ranks-2/
    shows '1 passed, 0 failed, 0 skipped'
    expect 1 check runs
    shows 'CRASH three' 'ringcheck check runs three'
    expect 0 runner runs/ranks-3 --backend cpu
    expect 0 check runs --accumulate fp32 --junit results.xml
    xml results.xml 'count(//testcase)' 3
    expect 0 check runs 'th*'
    shows '1 passed, 0 failed, 0 skipped'
    expect 2 check runs four
    expect 2 check runs --json runs/manifest.json
    shows 'would replace the input'

    damaged 0 rm "copy/$three-0-normal/in.0.safetensors"
    damaged 1 rm "copy/$three-4-probe-dk/out.2.safetensors"
    expect 0 check copy --forward-only
    damaged 1 rm -r "copy/$three-2-probe-out-dv"
    damaged 1 rm -r copy/ranks-3
    shows 'CRASH three'
    damaged 1 sed -i 's/"forward_only": false/"forward_only": true/' "copy/$three-0-normal/case.json"
    shows 'case.json was changed: its "forward_only"'
    damaged 1 sed -i 's/"inputs_digest": "/&0/' "copy/$three-1-peaked/case.json"
    shows 'other inputs'
    damaged 2 sed -i 's/"forward_only": false/"forward_only": true/' copy/manifest.json
    damaged 2 cp -r "runs/$odd-0-normal" copy/ranks-3
    shows 'does not list'
    damaged 2 sed -i 's/"format": 1/"format": 99/' copy/manifest.json
    shows 'has format 99'
    damaged 2 rm copy/manifest.json

    sed -i 's/"needs": \[/&"teleport"/' "runs/$three-0-normal/case.json"
    expect 0 runner runs/ranks-3 --backend cpu
    file=runs/$three-0-normal/refused.0.txt shows 'lacks teleport'
}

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

    earlier right=fail wrong=crash refuses=refused gone=pass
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

"test_$2"

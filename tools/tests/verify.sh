#!/usr/bin/env bash
# verify, emit, check and runner, as a user meets them. usage: verify.sh RINGCHECK GROUP
set -euo pipefail
tests=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/tests/runners.sh
source "$tests/runners.sh"

test_own_ring() {
    expect 0 verify --max-tokens 1000 --accumulate torch.float32 -- "${ours[@]}"
    shows 'PASS more-ranks-than-tokens' 'PASS dtype-fp64' 'PASS s2-rolled' 'SKIP zigzag-2999:' ' 0 failed'
    lacks $'\r'
    is_clean || fail "a temporary folder is left"
    expect 0 verify dtype-fp64 s2-odd-heads --lengths 40 --min-judged 1 -- "$ringcheck" runner '{dir}' --backend cuda-model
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

    cases a b c d e
    expect 1 verify "${files[@]}" -- sh -c 'echo >>starts; echo "ImportError: no torch"; exit 1'
    shows '| ImportError: no torch' 'died three times running' 'has no {dir}' '0 passed, 3 failed, 2 skipped'
    started 3
    # shellcheck disable=SC2016
    expect 1 verify "${files[@]}" -- sh -c 'for run in "$0"/*; do echo no GPU >"$run/error.0.txt"; exit 1; done' '{dir}'
    shows '| no GPU' '0 passed, 3 failed, 2 skipped'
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
    mocked 1 --exit-timeout 0.25 --junit lingers.xml
    shows 'PASS lingers' 'HANG runner-exit-ranks-2: every run was finished' 'had not exited after 0.25 s'
    xml lingers.xml 'string(//error/@type)' hang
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

    cases hedges hedges-wrong hedges-then-stops
    mocked 1 --keep runs
    shows 'PASS hedges ' 'FAIL hedges-wrong: out is wrong' 'REFUSED hedges-then-stops: not sure'
    expect 1 check runs
    shows '1 passed, 1 failed, 1 refused'

    cases right refuses-{a,b,c,d}
    mocked 0
    cases right refuses-{a,b,c,d,e}
    mocked 1 --junit few.xml --json few.json --keep few
    shows 'refused 5 of the 6 cases that have no needs'
    xml few.xml 'string(//failure/../@name)' enough-cases-judged
    file=few.json shows '"shortfall": "the runner refused 5'
    expect 1 check few --expect few.json
    expect 0 check few --min-judged 0
    mocked 0 --min-judged 1
    mocked 0 --window 3,0
    # Neither a skip nor a pass that has needs makes up for them.
    echo '{"lengths": [99], "ranks": 2}' >long.json
    echo '{"lengths": [9], "ranks": 2, "softcap": 5}' >capped.json
    mocked 1 long.json capped.json --max-tokens 50
    shows 'refused 5 of the 6' '2 passed' '1 skipped'
}

parent_of() {
    sed -n 's/^PPid:\s*//p' "/proc/$1/status"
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

    # The supervisor is two processes: ringcheck's child, and the runner's parent.
    local victims victim main outer inner
    for victims in outer inner 'main outer' 'main inner'; do
        cases hangs
        "$ringcheck" verify "${files[@]}" -- "${mock[@]}" >output 2>&1 &
        main=$!
        eventually test -e hanging
        inner=$(parent_of "$(head -n 1 pids)")
        outer=$(parent_of "$inner")
        [[ $(parent_of "$outer") == "$main" ]] || fail "the supervisor is not ringcheck's child"
        # Stopped first, so that none can act on another's death.
        for signal in STOP KILL; do
            for victim in $victims; do kill -s "$signal" "${!victim}"; done
        done
        status=0
        wait "$main" 2>/dev/null || status=$?
        if [[ $victims == main* ]]; then
            eventually is_clean
        else
            [[ $status == 2 ]] || fail "exit status $status after the $victims supervisor was killed"
            shows 'the process that watches the runner was killed'
            is_clean || fail "a process or a temporary folder is left without the $victims supervisor"
        fi
    done
    # Both at once. More output than a pipe holds gets through only once ringcheck is watching.
    # shellcheck disable=SC2016
    expect 2 verify "${files[@]}" -- bash -c 'echo $$ >pids; seq 99999; read -r _ _ _ outer _ </proc/$PPID/stat
        kill -STOP $PPID && kill -KILL "$outer" $PPID && exec sleep 1000'
    eventually is_clean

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
    touch -d 2001-02-03T04:05:06Z "runs/$odd-1-peaked/out.1.safetensors"
    expect 0 check runs --json dated.json
    shows 'results written from 2001-02-03T04:05:06Z (' ' days ago) to '
    file=dated.json shows '"first": "2001-02-03T04:05:06Z"'
    expect 0 check runs 'th*'
    lacks 2001-02-03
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

# The manual's own script, twice in one folder. The second job never starts.
test_cluster_recipe() {
    sed -n '/^# check-ring.sh/,/^```/p' "$tests/../../docs/verifying.md" | sed '$d' >recipe
    mkdir bin
    cat >bin/ringcheck <<'SCRIPT'
#!/bin/bash
[[ $1 != emit ]] || set -- "$@" ${EMIT:---lengths 32 --heads 1}
exec "$PROGRAM" "$@"
SCRIPT
    cat >bin/sbatch <<'SCRIPT'
#!/bin/bash
[[ -n $NEVER_STARTS ]] || ringcheck runner "$3/ranks-16" --backend cpu
exit "${STATUS:-0}"
SCRIPT
    chmod +x bin/*
    export PROGRAM=$ringcheck PATH=$PWD/bin:$PATH
    local ringcheck=bash
    expect 0 recipe
    xml ringcheck.xml 'concat(/*/@tests, /*/@failures, /*/@errors)' 100
    NEVER_STARTS=yes expect 1 recipe
    xml ringcheck.xml 'string(/*/@errors)' 1
    STATUS=66 expect 66 recipe
    EMIT=--bad-flag expect 2 recipe
    [[ ! -e ringcheck.xml ]] || fail "an earlier job's report is left"
}

# usage: verify.sh RINGCHECK nfs MOCK_NFS
test_nfs() {
    export ASAN_OPTIONS=verify_asan_link_order=0
    # The runner is on another machine, and is slow enough to be looked for.
    mock=(env -u LD_PRELOAD sh -c 'sleep 0.3 && exec "$@"' sh "${mock[@]}")
    cases right refuses exits raises-and-dies other
    local program=$ringcheck ringcheck=env
    expect 1 LD_PRELOAD="$1" "$program" verify "${files[@]}" -- "${mock[@]}"
    shows 'PASS right' 'REFUSED refuses' '002-exits-1-peaked/out.0.safetensors is missing' \
        'CRASH raises-and-dies: rank 0 raised' 'PASS other'
    # The mock does hide a file that was looked for too early.
    expect 1 LD_PRELOAD="$1" bash -c 'test -e out.0.x; touch out.0.x; test -e out.0.x'
}

"test_$2" "${@:3}"

#!/usr/bin/env bash
# compare, plan and fuzz, as a user meets them. usage: debugging.sh RINGCHECK GROUP
set -euo pipefail
# shellcheck source=tools/tests/helpers.sh
source "$(dirname "$0")/helpers.sh"

# dump FLAGS...: in.safetensors, and got.safetensors with the ring's results on one rank
dump() {
    rm -rf runs
    expect 0 emit runs --ranks 1 --layout contiguous "$@"
    expect 0 runner runs/ranks-1 --backend cpu
    cp runs/ranks-1/*-normal/in.0.safetensors in.safetensors
    cp runs/ranks-1/*-normal/out.0.safetensors got.safetensors
}

# rerun_fails Np: the nth rerun line of the output fails again
rerun_fails() {
    local words
    read -ra words <<<"$(grep '^  rerun' output | sed -n "$1")"
    expect 1 "${words[@]:2}"
}

test_compare() {
    local files=(--in in.safetensors --got got.safetensors)
    dump --lengths 40,0,25 --kv-lengths 70,3,20 --kv-heads 2 --v-head-dim 32 --sinks --softcap 2
    expect 0 compare "${files[@]}" --softcap 2 --accumulate fp32 --json pass.json --junit pass.xml
    shows 'PASS got.safetensors' 'one wrong pair' '% in dv' '(bf16)'
    file=pass.json shows '"dsinks": {' '"v_head_dim": 32' '"kind": "given"' '"backend": "files"'
    file=pass.xml shows 'tests="1" failures="0"'
    LC_ALL=C sed 's/"dout"/"grad"/' in.safetensors >renamed.safetensors
    expect 2 compare --in renamed.safetensors --got got.safetensors --softcap 2
    shows '"grad", BF16 [65, 4, 32], was not read' '--ignore grad'
    expect 0 compare --in renamed.safetensors --got got.safetensors --softcap 2 --names dout=grad
    shows '% in dv'
    expect 2 compare --in renamed.safetensors --got got.safetensors --softcap 2 --ignore grad
    shows 'the gradient dq, and there is no dout'
    expect 0 compare --in renamed.safetensors --got got.safetensors --softcap 2 --forward-only
    shows 'no gradient was judged' 'note: not read from renamed.safetensors: grad'
    expect 1 compare "${files[@]}" --softcap 2 --no-sinks
    expect 0 reference --in in.safetensors --out truth.safetensors --softcap 2
    shows dsinks
    expect 0 compare --in in.safetensors --got truth.safetensors --softcap 2 --dtype fp64

    dump --lengths 100 --window 15,0 --dtype fp16
    expect 1 compare "${files[@]}" --window 16,0
    shows 'window is off by one: the result is that of window 15,0' '(sequence 0), head'
    lacks rank
    rerun_fails 1p
    expect 1 compare "${files[@]}" --window 95,0 --ranks 3 --forward-only
    shows 'on all ranks' 'under --forward-only: dq, dk, dv'
    sed -i '/^note: not read/d' output
    lacks dq
    expect 1 compare "${files[@]}" --window 15,0 --dtype fp32
    shows 'give --dtype fp16'
    expect 2 compare "${files[@]}" --dtype bf16
    shows 'q has values that bf16 does not hold'
    expect 2 compare --in in.safetensors --got in.safetensors
    shows 'no tensor "out"'
    expect 2 compare --in in.safetensors --got truth.safetensors
    shows 'axis 0 of out has size 65'
    expect 2 compare "${files[@]}" --json got.safetensors
    shows 'would replace the input'
    expect 2 compare --in in.safetensors

    # Positions alone give the borders, and results that lack them fail.
    dump --lengths 30,20
    expect 0 compare "${files[@]}" --ignore cu_seqlens
    shows 'position gives 2 sequences'
    rm got.safetensors
    expect 0 reference --in in.safetensors --out got.safetensors --ignore cu_seqlens,position
    expect 1 compare "${files[@]}" --ignore cu_seqlens
    rerun_fails 1p

    dump --lengths 60 --head-dim 1
    rm got.safetensors
    expect 0 reference --in in.safetensors --out got.safetensors --scale 500
    expect 1 compare "${files[@]}" --scale 500
    shows 'INCONCLUSIVE' '--wide-scores'
    expect 1 compare "${files[@]}" --scale 500 --wide-scores --json results.json --junit results.xml
    shows 'zeros in most of dq' '1 inconclusive'
    grep -q '"verdict": "inconclusive"' results.json || fail "the verdict is not in the JSON file"
    grep -q '<skipped message="inconclusive' results.xml || fail "the case is not skipped in JUnit"
    expect 0 compare "${files[@]}" --scale 500 --wide-scores --forward-only --ranks 1
}

test_plan() {
    expect 0 plan --lengths 2999 --json plan.json
    shows '2999 does not divide into 8 equal pieces' '750 x 4' '749, 750 x 3' \
        '0..374, 2625..2998, 1 pad' '768k'
    tr -d ' \n' <plan.json >flat
    file=flat shows '"holds":[[0,375,1],[2625,374,1],[-1,1,0]],"cu_seqlens":[0,750]' \
        '"forward_bytes":[768000,768000,768000,0]' '"pairs":17994000' '"padded_lengths":[3000]'
    expect 0 plan --lengths 4096 --layout contiguous
    shows 'has 1.750 times the mean work'
    lacks 'The choices'
    expect 0 plan --lengths 0,5 --kv-lengths 7,1 --ranks 3
    shows kv_cu_seqlens '0, 4, 6'
    expect 0 plan --lengths 65536 --ranks 256 --layout striped
    shows '255..65535 by 256'
    (($(wc -l <output) < 100)) || fail 'the tables are not cut short'
    expect 0 plan split-1775-pad
    expect 2 plan
    shows 'needs --lengths'
}

test_fuzz_ring() {
    expect 0 fuzz --backend cpu --cases 100 --max-tokens 130 --min-judged 100 --json fuzz.json
    file=fuzz.json shows '"name": "fuzz-0-99"'
    expect 0 fuzz --backend cuda-model --cases 4 --max-tokens 40 --max-ranks 3 --heads 1 --min-judged 4
    [[ ! -e ringcheck-failures ]] || fail 'a folder was made with no failure'
    expect 1 fuzz --backend cpu --cases 2 --max-tokens 9 --min-judged 3 --junit few.xml
    file=few.xml shows 'tests="3" failures="1"' '2 judged, and --min-judged asks for 3'
    expect 1 run striped --max-ranks 1 --junit none.xml
    file=none.xml shows 'failures="1"' 'nothing was judged'
    expect 2 fuzz --backend cuda-model --dtype fp64
    shows 'cases drawn with these flags can run'
    expect 2 fuzz --heads 0
    expect 2 fuzz --seed -1
    expect 2 fuzz --backend cpu -- true
    expect 2 fuzz --
}

test_fuzz_runner() {
    local series=(--seed 3 --max-tokens 40 --max-ranks 2 --forward-only --head-dim 16 --v-head-dim 16)
    cat >unmasked <<'RUNNER'
#!/bin/sh
echo "$2" >>starts
sed -i.kept "${3:+s/\"causal\": true/\"causal\": false/}" "$2"/*/case.json
"$1" runner "$2" --backend cpu
for run in "$2"/*; do mv "$run/case.json.kept" "$run/case.json"; done
RUNNER
    chmod +x unmasked
    expect 0 fuzz --cases 12 "${series[@]}" -- ./unmasked "$ringcheck" '{dir}'
    [[ $(wc -l <starts) == 2 ]] || fail 'not one start for each number of ranks'

    mkdir ringcheck-failures
    for number in 0 1 2 3; do
        echo mine >"ringcheck-failures/fuzz-3-$number.json"
    done
    expect 1 fuzz --cases 4 "${series[@]}" --json found.json -- ./unmasked "$ringcheck" '{dir}' yes
    shows 'tokens to 2 in' 'causal is ignored'
    file=found.json shows '"shrunk": {' '"fixture": "ringcheck-failures/'
    [[ $(cat ringcheck-failures/fuzz-3-?.json | sort -u) == mine ]] || fail 'a file was replaced'
    cp output found
    rerun_fails 1p
    cp found output
    rerun_fails 2p
    expect 0 run ringcheck-failures/fuzz-3-?-2.json --backend cpu

    cat >fragile <<'RUNNER'
#!/bin/sh
grep -q '"striped"' "$2"/*/case.json && echo 'ValueError: no stripes' && exit 1
exec "$1" runner "$2" --backend cpu
RUNNER
    chmod +x fragile
    expect 1 fuzz --cases 1 "${series[@]}" --layout striped --ranks 1 -- ./fragile "$ringcheck" '{dir}'
    shows 'CRASH fuzz-3-0' 'ValueError: no stripes' 'ringcheck-failures/fuzz-3-0-'

    expect 1 fuzz --cases 9 "${series[@]}" -- false
    shows 'stopped: the runner died'
    lacks shrunk
}

"test_$2"

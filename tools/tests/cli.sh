#!/usr/bin/env bash
# The command line, as a user meets it. usage: cli.sh RINGCHECK GROUP
set -euo pipefail
reports=$(cd "$(dirname "$0")/../../fixtures/reports" && pwd)
# shellcheck source=tools/tests/helpers.sh
source "$(dirname "$0")/helpers.sh"

test_selection() {
    expect 0 list
    shows 'zigzag-2999 ' 'One rank holds 749 rows' 'split-50341-chunk '
    expect 0 list 'split-1775*' --json list.json
    lacks zigzag
    file=list.json shows '"format": 1' '"name": "split-1775-pad"' '"uneven": "pad"'

    expect 0 run --lengths '64, 32' --layout=striped --no-causal --backend cpu --json own.json
    shows 'backend: cpu' 'PASS case' '1 passed, 0 failed, 0 skipped'
    lacks $'\r'
    file=own.json shows '"verdict": "pass"' '"causal": false' '"dv": {' '"bound": ' \
        "ringcheck run --lengths '64, 32' --layout=striped --no-causal --backend cpu"

    expect 0 run 'split-1775*-small' split-1775-small --uneven split --seed 0 --backend cpu
    shows 'duplicates: 2 left out' '1 passed, 0 failed, 0 skipped'
    expect 0 run --lengths 9 --window 0,0 --backend cpu
    shows 'checked only for being that small: dq, dk'
    expect 0 run grouped-heads striped --heads 3 --backend cpu
    shows 'SKIP grouped-heads: kv_heads (2) must divide heads (3)' '1 passed, 0 failed, 1 skipped'
    expect 1 run zigzag-2999 --max-tokens 100
    shows '2999 tokens, above the limit of 100' 'nothing was judged'
    expect 1 run striped --max-ranks 2
    expect 1 run dtype-fp64 --backend cuda-model
    shows 'SKIP dtype-fp64'
}

test_case_files() {
    printf '\xEF\xBB\xBF{\r\n  "lengths": [33, 5],\r\n  "dtype": "torch.float16"\r\n}\r\n' >"my case.json"
    expect 0 run "my case.json" --ranks 3 --backend cpu --json results.json
    shows 'PASS my case'
    file=results.json shows '"dtype": "fp16"' "ringcheck run 'my case.json' --ranks 3"
    expect 2 run "my case.json" --kv-heads 3
    shows 'my case.json: kv_heads (3) must divide heads (4)'
    expect 2 run "my case.json" --json "my case.json"
    shows 'would replace the input'

    printf '%s' '{"name": "a\u001b[2Jb", "lengths": [3]}' >escape.json
    expect 0 run escape.json --backend cpu
    shows 'PASS a?[2Jb'
    printf '{"lengths": [3],\n "rank": 2}' >typo.json
    expect 2 run typo.json
    shows 'typo.json: unknown key "rank"' '"ranks"'
    printf '{"lengths": [3],\n}' >comma.json
    expect 2 run comma.json
    shows 'comma.json: line 2'
    printf '\xFF\xFE{\0}\0' >wide.json
    expect 2 run wide.json
    shows UTF-8
    expect 2 run missing.json
    shows 'missing.json: No such file'
}

test_usage() {
    expect 2
    shows usage
    expect 0 --version
    while IFS='|' read -r words message; do
        read -ra arguments <<<"$words"
        expect 2 "${arguments[@]}"
        shows "$message"
    done <<'CASES'
rnu|the nearest is run
run --headdim 64|--head-dim
run -x|unknown flag -x
run --lengths|--lengths needs a value
run --lengths 12abc|lengths: "12abc"
run --heads 0|heads: 0 is out of range
run --heads 4 --kv-heads 3|must divide
run --layout ring|contiguous, zigzag, striped
run --max-tokens many|--max-tokens
run --backend tpu|--backend: "tpu"
run --backend reference|--backend: "reference"
run zigzag-299|the nearest fixture is zigzag-2999
run striped --json no/such/folder.json|cannot write no/such/folder.json
list --backend cpu|unknown flag --backend
repro nothing|zigzag-2999
verify striped|the runner's command is missing
verify striped --|the runner's command is missing
verify --timeout 0 -- true|--timeout: "0"
verify --startup-timeout soon -- true|--startup-timeout: "soon"
verify --accumulate fp8 -- true|--accumulate: "fp8"
verify --forward-only=perhaps -- true|--forward-only: "perhaps"
verify --min-judged -1 -- true|--min-judged: "-1"
verify --expect none.json -- true|none.json: No such file
verify --json same --junit same -- true|both name same
verify --junit no/such/folder.xml -- true|cannot write no/such/folder.xml
list --junit list.xml|unknown flag --junit
emit|DIR is missing
check nowhere|cannot open nowhere
check .|no manifest.json
runner nowhere --backend cpu|cannot open nowhere
reference --in a|--out
reference --in a --out b|a: No such file
CASES
    CUDA_VISIBLE_DEVICES=-1 expect 2 run --backend cuda
    shows 'backend cuda is not available'
    RINGCHECK_GPU_TIMEOUT=soon expect 2 run --lengths 30
    shows RINGCHECK_GPU_TIMEOUT
}

test_reference() {
    local header='' offset=0
    for name in q k v; do
        header+=",\"$name\":{\"dtype\":\"BF16\",\"shape\":[2,1,1],\"data_offsets\":[$offset,$((offset += 4))]}"
    done
    # q = 0, k = 0 and v = 1, 2, so out = 1, 1.5.
    printf '\0\1\0\0\0\0\0\0%-256s\0\0\0\0\0\0\0\0\x80\x3F\x00\x40' "{${header#,}}" >in.safetensors
    expect 0 reference --in in.safetensors --out out.safetensors
    tail -c 32 out.safetensors | od -An -v -w32 -tf8 | tr -s ' ' >values
    file=values shows ' 1 1.5 0 0.69314718055994'
    cp out.safetensors kept
    LC_ALL=C sed 's/"q":/"x":/' in.safetensors >renamed.safetensors
    expect 2 reference --in renamed.safetensors --out out.safetensors
    shows 'not read from renamed.safetensors: x' '--names q=NAME'
    expect 0 reference --in renamed.safetensors --out out.safetensors --names q=x --axes bshd
    expect 2 reference --in in.safetensors --out out.safetensors --lengths 3
    cmp kept out.safetensors
    expect 2 reference --in in.safetensors --out ./in.safetensors
    expect 2 reference --in in.safetensors --out /dev/full
    shows 'No space left'
}

test_bench() {
    for backend in reference cpu; do
        expect 0 bench --backend "$backend" --lengths 50 --json bench.json
        shows GFLOP/s
        file=bench.json shows "\"backend\": \"$backend\"" '"seconds": ' 'no result was judged'
    done
    expect 0 bench --backend cuda-model --kernel hopper --lengths 50 --heads 1 --only-rank 1
    shows 'backend: cuda-model/hopper' 'rank 1 of 4, with copies for transfers'
    expect 2 bench --backend cpu --only-rank first
    shows '--only-rank: "first"'
    expect 2 bench --backend cpu --kernel mma
    shows '--kernel needs --backend cuda'
    expect 2 bench --backend cuda-model/blackwell
    shows 'is not one of mma, hopper, deterministic'
}

test_faults() {
    expect 0 faults pair-added-in-dv --json faults.json
    shows 'token 2500 (rank 1) wrongly sees key 2900' "of 1, ringcheck catches 1, TransformerEngine's rule 0"
    file=faults.json shows '"ringcheck": true' '"flash_attention": false'
    expect 2 faults one-nann
    shows 'the nearest is one-nan'
}

# Everything but the largest fixtures, which the reports' own tests run.
test_fixtures() {
    CUDA_VISIBLE_DEVICES=-1 expect 0 run --max-tokens 4000
    shows 'backend: cpu' 'PASS zigzag-2999 '
    lacks 'within rounding of 0'
    for report in zigzag-2999 lse-after-unpad split-1775 split-50341 s2-batch-2; do
        grep -qE "^PASS $report-small +cuda-model" output || fail "$report-small did not run on the model"
    done
    expect 0 run --backend cuda-model --max-tokens 1000
    shows 'PASS s2-rolled' 'PASS large-scores' 'PASS window-both-sides'
}

replays() {
    expect 0 repro "$1" --json repro.json
    lacks UNEXPECTED
    file=repro.json shows "\"name\": \"$1\"" '"verdict": "pass"'
    shows 'fail: out is wrong' 'pass: out, lse, dq, dk and dv' "${@:2}"
}

test_small_reports() {
    replays zigzag-2999 '750, 750, 750, 749' '749/2 on (375)' '749/2 rows (374)' \
        'hang: rank 0 sends 191744 bytes and rank 1 waits for 192000' 'token 374 ' 'padded to 3000'
    replays lse-after-unpad '[heads, total] = [4, 910]' '= [4, 4, 514]' 'index 4112 of 3640' \
        'rank 0: 0 257 266 779 907' 'rank 3: 0 256 264 776 904' 'hang: ' 'disagree on the case'
    replays split-1775 '1775 is not a multiple of 2' 'padded to 1776' '888, 887'
}

# The reports that are named for their kind, but for the one whose right path takes seconds.
test_catalogue() {
    local path kinds=()
    for path in "$reports"/*.json; do
        [[ $path != */too-many-sequences.json ]] || continue
        if grep -qF "\"kind\": \"$(basename "$path" .json)\"" "$path"; then
            kinds+=("$(basename "$path" .json)")
        fi
    done
    expect 0 repro "${kinds[@]}"
    lacks UNEXPECTED
    shows "${#kinds[@]} of ${#kinds[@]} reports reproduced" 'hold tokens [0 1 6 pad] [2 3 4 5]' \
        'crash: rank 1 reads positions 1..1' 'is -2147483648 in 32 bits' \
        '583 tokens cannot be reshaped to [4, 145]' 'hang: rank 0 sends 256 bytes' \
        'cause    the causal mask is applied to each block by its local rows' \
        'Under --accumulate fp32' 'Cause (inferred' 'No public report' 'pytorch/issues/141429'
}

# own_report KIND CASES
own_report() {
    printf '{"title": "Ours", "kind": "%s", "cause": "As said.", "cases": %s}' "$1" "$2" >ours.json
}

test_own_reports() {
    own_report floor-local-length '{"lengths": [11, 6], "ranks": 2}'
    replays ours.json '17 tokens padded to 20'
    own_report even-split '[{"lengths": [7], "ranks": 2}, "tiny-unequal-shards"]'
    replays ours.json '7 is not a multiple of 2' '3 is not a multiple of 2'
    own_report floor-local-length '"tiny-zigzag"'
    expect 1 repro ours.json
    shows UNEXPECTED 'FAIL ours.json'
    while IFS='|' read -r kind cases message; do
        own_report "$kind" "$cases"
        expect 2 repro ours.json
        shows "$message"
    done <<'CASES'
lse-base-e|"tiny-zigzag"|the nearest is lse-base-2
lse-base-2|"tiny-fp64"|needs a dtype other than fp64
s2-mask-rows-out-of-order|"tiny-ragged"|needs an s2_group
lse-base-2|"tiny"|no fixture "tiny"
lse-base-2|[]|is empty
lse-base-2|{"lenghts": [4]}|lengths
lse-base-2|[4]|object
lse-base-2|"tiny-zigzag", "sorce": ""|sorce
CASES
}

test_s2_report() {
    replays s2-batch-2 "sample 1's plain heads lose 6953" \
        'upstream cu_seqlens: 0 8192 9243 13339 21531 25439 25439 33631 34682 38778 46970 50878' \
        'patched cu_seqlens: 0 8192 9243 17435 25439 29535 34682 38778 46970 50878' \
        'right cu_seqlens: 0 8192 9243 13339 18486 26678 34682 38778 46970 50878'
}

test_long_report() {
    replays split-50341 '50341 is not a multiple of 4' 50016 'padded to 50344' \
        '12586, 12586, 12586, 12583' '12586, 12585, 12585, 12585'
}

"test_$2"

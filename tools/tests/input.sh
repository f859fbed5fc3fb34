#!/usr/bin/env bash
# Bad input, tight limits and full disks, as a user meets them. usage: input.sh RINGCHECK GROUP
set -euo pipefail
manual=$(cd "$(dirname "$0")/../../docs" && pwd)
# shellcheck source=tools/tests/helpers.sh
source "$(dirname "$0")/helpers.sh"

# header FILE TEXT DATA_BYTES: the data is zeros, which take no disk
header() {
    printf '\0\4\0\0\0\0\0\0%-1024s' "$2" >"$1"
    truncate -s "+$3" "$1"
}

# zeros FILE NAME=SIZE,SIZE...: tensors of BF16
zeros() {
    local tensor shape text='' offset=0
    for tensor in "${@:2}"; do
        shape=${tensor#*=}
        text+=",\"${tensor%=*}\":{\"dtype\":\"BF16\",\"shape\":[$shape],"
        text+="\"data_offsets\":[$offset,$((offset += 2 * ${shape//,/*}))]}"
    done
    header "$1" "{${text#,}}" "$offset"
}

# qkv SHAPE NAME=SHAPE...: writes in.safetensors
qkv() {
    zeros in.safetensors "q=$1" "k=$1" "v=$1" "${@:2}"
}

# repeated COUNT TEXT
repeated() {
    head -n "$1" < <(yes "$2") | tr -d '\n'
}

# refuses MESSAGE ARGUMENTS...
refuses() {
    expect 2 "${@:2}"
    shows "$1"
}

answered() {
    expect 0 emit runs --lengths 8 --ranks 2 "$@"
    expect 0 runner runs/ranks-2 --backend cpu
    run=$(echo runs/ranks-2/*-0-normal)
}

reference=(reference --in in.safetensors --out out.safetensors)

test_memory() {
    ulimit -v 4194304
    for threads in 1 256; do
        OMP_NUM_THREADS=$threads expect 0 run --lengths 700 --backend cpu
        OMP_NUM_THREADS=$threads expect 0 verify --lengths 30 -- "$ringcheck" runner '{dir}' --backend cpu
    done
    echo '{"lengths": [4000000]}' >large.json
    for command in run bench 'bench --backend reference' 'emit never'; do
        read -ra words <<<"$command"
        refuses 'large.json: a case whose lengths take 4000000 rows' "${words[@]}" large.json tiny-zigzag
    done
    [[ ! -e never ]] || fail "emit began"
    refuses 'GiB of memory' verify --lengths 4000000 -- true
    refuses 'GiB of memory' plan --lengths 200000000
    refuses 'GiB of memory' fuzz --lengths 400000000
    refuses '--cases: 10000000 results' fuzz --cases 10000000
    expect 0 list large.json
    expect 0 run large.json tiny-zigzag --max-tokens 100 --backend cpu
    expect 1 run tiny-zigzag --lengths 4000000 --backend cpu
    shows 'SKIP tiny-zigzag: needs about'
    printf '{"title": "", "kind": "lse-base-2", "cause": "", "cases": %s}' "$(<large.json)" >report.json
    refuses 'report.json: the case {"lengths": [4000000]} needs' repro report.json
    echo '{"title": "", "kind": "packed-lse-read-as-padded", "cause": "",
        "cases": {"lengths": [4, 4], "row_stride": 1073741824}}' >report.json
    refuses 'GiB of memory' repro report.json
    expect 1 repro int32-element-offset
    expect 0 repro int32-element-offset dk-plus-dv
    shows 'SKIP int32-element-offset' '1 of 2 reports reproduced'

    qkv 400000,4,64
    refuses 'in.safetensors: q of shape [400000, 4, 64] needs' "${reference[@]}"
    qkv 8,1,1 out=8,1,1 lse=1,1,3000000000
    refuses 'lse has shape [1, 1, 3000000000], which does not fit' compare --in in.safetensors --got in.safetensors
    qkv 8,1,1 out=8,1,1
    refuses 'GiB of memory' compare --in in.safetensors --got in.safetensors --ranks 1023 --pad-to-multiple-of 500000
    { printf '{"lengths": [' && repeated 16000000 '{},' && echo '0]}'; } >objects.json
    refuses 'objects.json: its 32000003 keys and values do not fit' list objects.json

    answered
    zeros "$run/out.0.safetensors" out=4,4,64 lse=1,4,3000000000
    expect 1 check runs
    shows 'FAIL case' 'lse has shape'
    # This lse has no tail at all.
    expect 0 emit tall --lengths "$(repeated 30000 1,)50000" --ranks 1 --heads 1 --head-dim 1 --forward-only --layout contiguous
    zeros "$(echo tall/ranks-1/*-0-normal)/out.0.safetensors" out=80000,1,1 lse=30001,1,50000
    refuses 'out of memory in the case' check tall
    sed -i 's/^\( *\)8$/\14000000/' runs/manifest.json runs/ranks-2/*/case.json
    refuses 'manifest.json: the case case needs' check runs
    expect 0 runner runs/ranks-2 --backend cpu
    file=$run/refused.0.txt shows 'GiB of memory'

    # Too little for OpenBLAS to load with a buffer for each of two cores.
    (ulimit -v 160000 && refuses 'too little to start' run --lengths 7)
    ulimit -v 300000
    expect 0 list tiny-zigzag
    refuses 'ulimit leaves' run --lengths 700 --backend cpu
}

test_hostile_files() {
    mkfifo pipe
    refuses 'pipe: not a regular file' reference --in pipe --out out.safetensors
    refuses './pipe: line 1' list ./pipe
    expect 0 list <(sleep 0.1 && echo '{"lengths": [3]}')
    refuses '/dev/zero: a JSON file may have up to 512 MiB' list /dev/zero
    refuses './: Is a directory' list ./
    repeated 100000 '[' >deep.json
    refuses 'deep.json: line 1' list deep.json
    { printf '\0\0\x90\0\0\0\0\0{"q":[' && repeated 5000000 '0,'; } >in.safetensors
    refuses 'in.safetensors: bad safetensors header: it holds more than' "${reference[@]}"

    qkv 4,1,1 cu_seqlens_k=20000000
    refuses 'cu_seqlens_k must have the shape' "${reference[@]}"
    qkv 4,1,1 cu_seqlens_q=2
    refuses 'cu_seqlens_q covers 0 tokens, but q has 4' "${reference[@]}"
    refuses 'kv_lengths: -1' "${reference[@]}" --kv-lengths -1
    qkv 16000000,1000000000,0,1
    refuses 'q has more than' "${reference[@]}"
    qkv 0,4,2,8
    refuses 'q has shape [0, 4, 2, 8]' "${reference[@]}"
    echo '{"format": 1, "results": [{"name": "case", "verdict": "fail", "case": "other"}]}' >earlier.json
    refuses 'earlier.json: the "case" of result 0' run --lengths 3 --expect earlier.json

    answered --layout own
    zeros "$run/out.0.safetensors" token=3000000000
    expect 1 check runs
    shows 'FAIL case' 'token has 3000000000 rows'
    echo 'KeyError: endless' >"$run/error.0.txt"
    truncate -s 1T "$run/error.0.txt"
    expect 1 check runs
    shows '| KeyError: endless'
    printf '\xC0\x7F' | dd of="$run/in.safetensors" bs=1 conv=notrunc status=none \
        seek=$(($(stat -c %s "$run/in.safetensors") - 14))
    refuses 'in.safetensors: dout holds nan in row 7' runner runs/ranks-2 --backend cpu
    echo '{"format": 1, "forward_only": false, "narrow_sums": true, "cases": 7}' >runs/manifest.json
    refuses 'manifest.json: "cases" is not a list' check runs
}

test_ordinary_files() {
    for lengths in '64, 32' ' [64, 32] ' '( 64,32, )' $'64,32\r' $'64,\n32'; do
        expect 0 plan --lengths "$lengths"
        shows '96 tokens in 2 sequences'
    done
    refuses 'write thousands without a comma' plan --lengths 4,096
    for lengths in '64 32' '64,,32' '[64, 32' '[64] 32' 4k 1e3; do
        refuses "lengths: \"$lengths\" is not" plan --lengths "$lengths"
    done
    printf '\xEF\xBB\xBF{\r\t"name": null,\r\t"lengths": [3.0]\r}\r\n\r\n' >mac.json
    expect 0 list mac.json
    printf '{"lengths": [3],\n "heads": 2, "scale": NaN}' >nan.json
    refuses '"scale": NaN' list nan.json
    printf '{\0}\0' >wide.json
    refuses 'not UTF-16' list wide.json

    qkv 2,8,512,4
    refuses 'order of its axes in doubt' "${reference[@]}"
    expect 0 "${reference[@]}" --heads 512
    lacks note
    qkv 4,32,4 out=4,32,4
    expect 0 "${reference[@]}"
    shows 'note: q has shape [4, 32, 4]'
    expect 0 compare --in in.safetensors --got in.safetensors
    shows 'note: q has shape [4, 32, 4]'
    qkv 2,4,1,4 attention_mask=2,4
    refuses 'attention_mask is all 0' "${reference[@]}"

    # The flag makes the fixture invalid, and otherwise equal to the file.
    expect 0 list tiny-keys-without-queries --json fixture.json
    sed -n '/"case"/,/^   }/p' fixture.json | sed '1s/.*/{/' | tr -d ' \n' |
        sed 's/"kv_lengths":[^]]*],//' >plain.json
    expect 0 run tiny-keys-without-queries plain.json --lengths 1,2,3,4,5,6,7 --backend cpu
    shows 'SKIP tiny-keys' 'PASS plain'
}

# Under a limit of 1 KiB on any file, which is like a full disk.
without_room() {
    local status=0
    last_arguments=$*
    (ulimit -f 1 && exec "$ringcheck" "$@" 2>&1 >/dev/null) | cat >output || status=$?
    [[ $status == 2 ]] || fail "exit status $status, not 2"
    shows 'File too large'
}

test_outputs() {
    mkdir results
    ln -s file results/link
    qkv 64,1,64
    local words arguments
    for words in 'reference --in in.safetensors --out' 'list --json'; do
        read -ra arguments <<<"$words"
        rm -f results/file
        expect 0 "${arguments[@]}" results/link
        cp results/file good
        for path in results/file results/link; do
            without_room "${arguments[@]}" "$path"
            cmp results/file good
            [[ $(ls -A results) == $'file\nlink' ]] || fail "a draft of $path is left"
        done
    done
    chmod 600 results/file
    expect 0 list tiny-zigzag --json results/link
    file=results/file shows '"fixtures"'
    [[ -L results/link && $(stat -c %a results/file) == 600 ]] || fail "the link or the mode is lost"
    expect 0 list tiny-zigzag --json "$(repeated 250 n).json"
    refuses 'both name' run tiny-zigzag --json results/link --junit results/../results/file
    refuses 'both name' run tiny-zigzag --json new --junit ./new
    echo earlier >log
    "$ringcheck" list tiny-zigzag --json /dev/stdout >>log
    file=log shows earlier '"fixtures"'

    without_room emit runs --lengths 64
    refuses 'no manifest.json' check runs

    printf '%s' '{"name": "a\nPASS b\u009b2J", "lengths": [3]}' >name.json
    expect 1 run name.json --max-tokens 1 --backend cpu
    shows 'SKIP a?PASS b??2J: '
    NO_COLOR=1 script -qec "$(printf '%q ' "$ringcheck" run name.json --backend cpu)" /dev/null >output </dev/null
    shows '[1/1] a?PASS'
    lacks $'\e'
}

# Each flag that the manual or any help names is in the help of each command that takes it.
test_help() {
    local commands command flag flags
    expect 0 --help
    commands=$(sed -n 's/^  \([a-z]*\) .*/\1/p' output)
    for command in $commands; do
        expect 0 help "$command"
        shows "usage: ringcheck $command" $'Example:' "  ringcheck $command "
        mv output "$command.help"
    done
    expect 0 list tiny-zigzag --json keys.json
    flags=$({ sed -n 's/^    "\([a-z0-9_]*\)":.*/--\1/p' keys.json | tr _ - &&
        grep -ohE -- '--[a-z][a-z0-9-]+' ./*.help "$manual/commands.md"; } | sort -u | grep -vx -- --help)
    for command in $commands; do
        for flag in $flags; do
            ! grep -qE -- "$flag([^a-z-]|$)" "$command.help" || continue
            refuses "unknown flag $flag;" "$command" "$flag"
        done
    done
}

"test_$2"

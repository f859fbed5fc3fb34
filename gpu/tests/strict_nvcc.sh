#!/usr/bin/env bash
# strict-nvcc fails a compiler that fails, or that succeeds with one of ptxas's messages on wgmma.
strict=$(dirname "$0")/../hardware/strict-nvcc

# expect STATUS MESSAGE COMPILER_STATUS
expect() {
    local output status
    output=$(bash "$strict" bash -c "echo '$2' >&2; exit $3" 2>&1)
    status=$?
    [[ $status == "$1" && $output == *"$2"* ]] && return
    echo "for \"$2\": status $status and not $1, with output: $output" >&2
    exit 1
}

expect 0 'ptxas info    : Used 168 registers' 0
expect 3 'error: expected a semicolon' 3
expect 1 'ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized' 0
expect 1 "ptxas info    : (C7508) Potential Performance Loss: setmaxnreg ignored" 0

#!/usr/bin/env bash
# installed.sh BUILD: installs it, moves the copy, and uses that as the manual says.
set -euo pipefail
manual=$(cd "$(dirname "$0")/../../../docs" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$1" --prefix "$scratch/first" >/dev/null
cd "$scratch"
mv first moved
libraries=$(dirname "$(find "$PWD/moved" -name libringcheck.so)")

moved/bin/ringcheck run 'tiny-*' --backend cpu --min-judged 1
if nm -D --defined-only "$libraries/libringcheck.so" | grep -v ' ringcheck_'; then
    echo "the library exports more than its header"
    exit 1
fi

mkdir outside
awk '/^```/ { inside = /^```c$/; next } inside' "$manual/api.md" | tee outside/example.c >outside/example.cpp
cat >outside/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(outside CXX)
find_package(ringcheck 0.1 REQUIRED)
add_executable(example example.cpp)
target_compile_options(example PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(example PRIVATE ringcheck::ringcheck)
END
cmake -S outside -B built "-DCMAKE_PREFIX_PATH=$PWD/moved" >/dev/null
cmake --build built
read -ra flags < <(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs ringcheck)
cc -std=c99 -Wall -Wextra -Wpedantic -Werror outside/example.c "${flags[@]}" "-Wl,-rpath,$libraries" -o example

for program in built/example ./example; do
    "$program" >said 2>&1
    [[ $(head -n 1 said) == pass ]]
    grep -F 'dk is 1.02 times the truth' said
done

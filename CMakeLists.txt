cmake_minimum_required(VERSION 3.22)
project(ringcheck VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Checks ring attention against an fp64 reference")

option(RINGCHECK_CUDA "Build the cuda backend if a CUDA toolkit is found" ON)
option(RINGCHECK_WERROR "Treat warnings as errors" OFF)
option(RINGCHECK_SANITIZE "Build host code with ASan and UBSan" OFF)
option(RINGCHECK_FUZZERS "Build libFuzzer targets for the parsers; needs clang" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Without NDEBUG: a checker keeps its own assertions.
set(CMAKE_C_FLAGS_RELEASE "-O3")
set(CMAKE_CXX_FLAGS_RELEASE "-O3")
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The parts are linked into the shared library too, which exports its header alone.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

set(host_flags -Wall -Wextra -Wshadow -Wformat=2 -Wvla -fno-math-errno -fno-trapping-math)
if(RINGCHECK_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(RINGCHECK_SANITIZE OR RINGCHECK_FUZZERS)
  set(sanitizers -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
  list(APPEND host_flags ${sanitizers} -O2 -g1 -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
if(RINGCHECK_FUZZERS)
  # Optimising takes longer to build, and tries few more inputs.
  list(APPEND host_flags -fsanitize=fuzzer-no-link -O0)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
include_directories(${PROJECT_SOURCE_DIR})

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(xml2 REQUIRED IMPORTED_TARGET libxml-2.0)
# Headers alone, with no file for either tool.
find_path(random123_INCLUDE_DIR Random123/philox.h REQUIRED)

include(CheckCSourceRuns)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::openblas)
string(MAKE_C_IDENTIFIER "serial${openblas_LINK_LIBRARIES}" is_serial)
check_c_source_runs("int openblas_get_parallel(void); int main(void) { return openblas_get_parallel(); }"
                    ${is_serial})
if(${is_serial})
  message(FATAL_ERROR "${openblas_LINK_LIBRARIES} is a serial OpenBLAS, which two threads may not call at once. "
          "Install libopenblas-openmp-dev or libopenblas-pthread-dev, and configure a new build folder.")
endif()
unset(CMAKE_REQUIRED_LIBRARIES)

if(BUILD_TESTING)
  enable_testing()
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
  pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)
endif()

# Builds SOURCE (and any further SOURCES) into the cmocka test PART.NAME.
function(ringcheck_test part source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBRARIES")
  get_filename_component(name ${source} NAME_WE)
  add_executable(test_${part}_${name} ${source} ${arg_SOURCES})
  target_link_libraries(test_${part}_${name} PRIVATE rc_${part} PkgConfig::cmocka ${arg_LIBRARIES})
  add_test(NAME ${part}.${name} COMMAND test_${part}_${name})
endfunction()

add_subdirectory(reference)
add_subdirectory(gpu)
add_subdirectory(conformance)
add_subdirectory(tools)
add_subdirectory(tools/library)
add_subdirectory(tools/packaging)

add_library(rc_api OBJECT boundary.c case.c judge.c reference.c ring.c)
target_link_libraries(rc_api PUBLIC rc_conformance rc_gpu_hardware)
target_compile_definitions(rc_api PRIVATE RINGCHECK_VERSION="${PROJECT_VERSION}")

add_library(ringcheck_library SHARED)
target_link_libraries(ringcheck_library PRIVATE rc_api)
# A host such as PyTorch has a CUDA runtime of its own, and must not see ours.
target_link_options(ringcheck_library PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_include_directories(ringcheck_library INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
set_target_properties(ringcheck_library PROPERTIES OUTPUT_NAME ringcheck EXPORT_NAME ringcheck
                      VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(ringcheck::ringcheck ALIAS ringcheck_library)

add_executable(bench-api bench.c)
target_link_libraries(bench-api PRIVATE ringcheck::ringcheck OpenMP::OpenMP_C)
set_target_properties(bench-api PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(BUILD_TESTING)
  ringcheck_test(api tests/host.c LIBRARIES Threads::Threads PkgConfig::openblas)
  set(CMAKE_CXX_EXTENSIONS OFF) # puts the standard where clang-tidy can see it
  ringcheck_test(api tests/ring.cpp LIBRARIES Threads::Threads rc_gpu_model rc_gpu_on_model)
endif()

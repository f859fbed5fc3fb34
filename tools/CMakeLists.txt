add_executable(ringcheck
  cli/backends.c cli/bench.c cli/list.c cli/main.c cli/options.c cli/reference.c cli/repro.c
  cli/results.c cli/run.c cli/terminal.c)
target_link_libraries(ringcheck PRIVATE rc_conformance rc_gpu)
target_compile_definitions(ringcheck PRIVATE RINGCHECK_VERSION="${PROJECT_VERSION}")
set_target_properties(ringcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

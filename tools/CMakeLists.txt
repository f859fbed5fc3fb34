add_executable(ringcheck
  cli/backends.c cli/bench.c cli/check.c cli/conclusion.c cli/emit.c cli/faults.c cli/list.c
  cli/main.c cli/progress.c cli/options.c cli/reference.c cli/repro.c cli/results.c cli/run.c cli/runner.c
  cli/terminal.c cli/thread_limit.c cli/verify.c
  cli/allocation.c cli/compare.c cli/fuzz.c cli/outputs.c cli/plan.c cli/supervision.c cli/tensor_files.c)
target_link_libraries(ringcheck PRIVATE rc_conformance rc_gpu)
target_link_options(ringcheck PRIVATE -Wl,--wrap=posix_memalign)
target_compile_definitions(ringcheck PRIVATE RINGCHECK_VERSION="${PROJECT_VERSION}")
set_target_properties(ringcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(fuzzers EXCLUDE_FROM_ALL)

if(BUILD_TESTING)
  foreach(group selection case_files usage reference bench faults fixtures small_reports s2_report
                long_report catalogue own_reports)
    add_test(NAME tools.${group}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/cli.sh $<TARGET_FILE:ringcheck> ${group})
  endforeach()
  foreach(group compare plan fuzz_ring fuzz_runner)
    add_test(NAME tools.${group}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/debugging.sh $<TARGET_FILE:ringcheck> ${group})
  endforeach()
  foreach(group own_ring deaths hangs broken_files refusals interrupts emit_and_check
                cluster_recipe)
    add_test(NAME tools.${group}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/verify.sh $<TARGET_FILE:ringcheck> ${group})
  endforeach()
  foreach(group gating changed_verdicts changed_failures unreached bad_exits inconclusive
                kinds_and_scores)
    add_test(NAME tools.${group}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/gating.sh $<TARGET_FILE:ringcheck> ${group})
  endforeach()
  foreach(group foreign_files stale_reports)
    add_test(NAME tools.${group}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/outputs.sh $<TARGET_FILE:ringcheck> ${group})
  endforeach()
  foreach(mock mock_nfs mock_memory)
    add_library(${mock} MODULE tests/${mock}.c)
    target_compile_options(${mock} PRIVATE -fno-sanitize=all)
    set_target_properties(${mock} PROPERTIES LINK_OPTIONS "")
  endforeach()
  add_test(NAME tools.nfs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/verify.sh $<TARGET_FILE:ringcheck>
                                  nfs $<TARGET_FILE:mock_nfs>)
  set(input_groups hostile_files ordinary_files outputs help)
  # ASan cannot start under a limit on address space, or with another malloc.
  if(NOT RINGCHECK_SANITIZE)
    list(APPEND input_groups memory)
    add_test(NAME tools.out_of_memory
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/gating.sh $<TARGET_FILE:ringcheck>
                     out_of_memory $<TARGET_FILE:mock_memory>)
  endif()
  foreach(group ${input_groups})
    add_test(NAME tools.${group}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/input.sh $<TARGET_FILE:ringcheck> ${group})
  endforeach()
endif()

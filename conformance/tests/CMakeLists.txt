# Built even without the tests, for machines with a GPU and no cmocka.
add_executable(gpu-nccl-ranks gpu_nccl_ranks.c)
target_link_libraries(gpu-nccl-ranks PRIVATE rc_conformance rc_gpu Threads::Threads)
set_target_properties(gpu-nccl-ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT BUILD_TESTING)
  return()
endif()

foreach(name blind_spots case_json catalogue copies diagnosis format inputs judge masks output
             pictures planted probes same_failure scale shard_file shrink timing transcript
             user_tensors workload)
  ringcheck_test(conformance ${name}.c LIBRARIES rc_test_random)
endforeach()
foreach(name comparison fairness)
  ringcheck_test(conformance ${name}.c SOURCES random_style.c LIBRARIES rc_test_random)
endforeach()
foreach(name axes sequences unread user_masks)
  ringcheck_test(conformance ${name}.c SOURCES user_file.c LIBRARIES rc_test_random)
endforeach()
foreach(name gpu_hopper gpu_masks gpu_ring series serve suite)
  ringcheck_test(conformance ${name}.c LIBRARIES rc_gpu rc_test_random Threads::Threads)
endforeach()
add_test(NAME conformance.gpu_nccl_ranks COMMAND gpu-nccl-ranks cuda-model)
target_compile_definitions(test_conformance_catalogue
  PRIVATE RC_REPORTS_PAGE="${PROJECT_SOURCE_DIR}/docs/reports.md")

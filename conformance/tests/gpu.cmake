# The GPU ring against the judge. gpu-nccl-ranks is built even without the tests, for machines with
# a GPU and no cmocka.
find_package(Threads REQUIRED)
add_executable(gpu-nccl-ranks tests/gpu_nccl_ranks.c)
target_link_libraries(gpu-nccl-ranks PRIVATE rc_conformance rc_gpu Threads::Threads)
set_target_properties(gpu-nccl-ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(BUILD_TESTING)
  ringcheck_test(conformance tests/gpu_ring.c LIBRARIES rc_gpu rc_test_random)
  ringcheck_test(conformance tests/gpu_hopper.c LIBRARIES rc_gpu rc_test_random)
  add_test(NAME conformance.gpu_nccl_ranks COMMAND gpu-nccl-ranks cuda-model)
endif()

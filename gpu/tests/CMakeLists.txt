# gpu-primitives is built even without the tests, for machines with a GPU and no cmocka. A source
# has one language per folder, so its half for the model is in the next one.
if(has_cuda)
  ringcheck_kernels(rc_gpu_primitives primitives/kernels.cu)
  ringcheck_hopper_kernels(rc_gpu_hopper_primitives primitives/hopper_kernels.cu)
  add_library(rc_gpu_answers STATIC primitives/answers.cpp primitives/hopper_answers.cpp)
  target_link_libraries(rc_gpu_answers PRIVATE rc_gpu_primitives rc_gpu_hopper_primitives rc_gpu)
endif()
add_subdirectory(primitives)

if(BUILD_TESTING)
  add_test(NAME gpu.primitives COMMAND gpu-primitives cuda-model)
  ringcheck_test(gpu backends.c)
  ringcheck_test(gpu transport.c LIBRARIES Threads::Threads)
  foreach(name arithmetic far_offsets hopper_refusals kernel_refusals stream_refusals)
    ringcheck_test(gpu ${name}.cpp LIBRARIES rc_gpu_on_model)
  endforeach()
  add_test(NAME gpu.strict_nvcc COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/strict_nvcc.sh)
endif()

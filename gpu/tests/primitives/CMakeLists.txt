add_executable(gpu-primitives main.cpp answers.cpp kernels.cu hopper_answers.cpp hopper_kernels.cu)
set_source_files_properties(kernels.cu hopper_kernels.cu PROPERTIES LANGUAGE CXX)
target_link_libraries(gpu-primitives PRIVATE rc_gpu rc_gpu_on_model)
set_target_properties(gpu-primitives PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(has_cuda)
  target_compile_definitions(gpu-primitives PRIVATE RC_HAS_CUDA)
  target_link_libraries(gpu-primitives PRIVATE rc_gpu_answers)
endif()

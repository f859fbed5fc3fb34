find_package(OpenMP REQUIRED COMPONENTS CXX)

# Links to this to compile against the model. Kernels are written for nvcc's #pragma unroll, and
# take tensor maps by value, on which GCC has a note about its ancient versions.
add_library(rc_gpu_on_model INTERFACE)
target_compile_definitions(rc_gpu_on_model INTERFACE RC_GPU_MODEL)
target_compile_options(rc_gpu_on_model INTERFACE -Wno-unknown-pragmas -Wno-psabi)

set_source_files_properties(${kernel_sources} ${hopper_sources} PROPERTIES LANGUAGE CXX)
add_library(rc_gpu_model STATIC
  backend.cpp barriers.cpp block.cpp fiber.cpp hopper.cpp launch.cpp machine.cpp memory.cpp nccl.cpp
  ptx.cpp runtime.cpp shared_memory.cpp tensor_core.cpp tma.cpp transfers.cpp wgmma.cpp
  ${kernel_sources} ${hopper_sources} ${host_sources} ${nccl_sources})
target_link_libraries(rc_gpu_model PUBLIC rc_reference PRIVATE rc_gpu_on_model OpenMP::OpenMP_CXX)

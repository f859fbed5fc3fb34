# kernels/ and host/ are compiled twice: in hardware/ for GPUs, and in model/ for the CPU.
set(gpu_dir ${CMAKE_CURRENT_SOURCE_DIR})
set(kernel_sources ${gpu_dir}/kernels/mma/forward.cu ${gpu_dir}/kernels/mma/backward.cu
                   ${gpu_dir}/kernels/elementwise.cu)
set(hopper_sources ${gpu_dir}/kernels/hopper/forward.cu ${gpu_dir}/kernels/hopper/backward.cu
                   ${gpu_dir}/kernels/hopper/dq.cu)
set(host_sources ${gpu_dir}/host/cluster.cpp ${gpu_dir}/host/device.cpp ${gpu_dir}/host/watch.cpp)
set(nccl_sources ${gpu_dir}/host/nccl_transport.cpp)

# This puts the standard on the command line, where clang-tidy can see it.
set(CMAKE_CXX_EXTENSIONS OFF)

include(toolkit.cmake)
add_subdirectory(hardware)
add_subdirectory(model)

add_library(rc_gpu INTERFACE)
target_link_libraries(rc_gpu INTERFACE rc_gpu_hardware rc_gpu_model)

add_subdirectory(tests)

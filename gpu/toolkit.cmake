# Sets has_cuda, and enables the language if RINGCHECK_CUDA is on and a toolkit is found.
set(has_cuda OFF)
if(NOT RINGCHECK_CUDA)
  return()
endif()

# Looked for anew each time, so that a toolkit installed later is found.
if(NOT CMAKE_CUDA_COMPILER)
  find_program(nvcc NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin NO_CACHE)
  if(nvcc)
    execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE nvcc_banner)
  endif()
  # Earlier ones lack the atomics on pairs, or were never checked for spills.
  if(NOT nvcc_banner MATCHES "release ([0-9.]+)" OR CMAKE_MATCH_1 VERSION_LESS 12.4)
    message(STATUS "No CUDA toolkit of 12.4 or later: building without the cuda backend")
    return()
  endif()
  set(ENV{CUDACXX} ${nvcc})
  unset(CMAKE_CUDA_COMPILER CACHE)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "${nvcc} does not work here: building without the cuda backend")
  return()
endif()

# sm_86 and sm_89 run the code for sm_80, and later GPUs compile the PTX for sm_90.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "GPUs to compile the kernels for")
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(has_cuda ON)

# Compiles .cu files into the static library NAME. A spill or any use of local memory is an error.
# The kernels fit 240 registers, yet with all 255 to plan for, ptxas 13.0 overshoots and spills.
function(ringcheck_kernels name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC CUDA::cudart_static)
  target_compile_options(${name} PRIVATE -lineinfo -maxrregcount=248
                         -Xptxas=-warn-spills,-warn-lmem-usage,-Werror -Xcompiler=-Wall,-Wextra)
  if(RINGCHECK_WERROR)
    target_compile_options(${name} PRIVATE -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  # Tools that read the compile commands then see these files as the model compiles them.
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

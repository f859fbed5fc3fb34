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

set(strict_nvcc ${CMAKE_CURRENT_LIST_DIR}/hardware/strict-nvcc)

function(ringcheck_cuda_options name)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${ARGN}>")
endfunction()

# Compiles .cu files into the static library NAME.
function(ringcheck_cuda_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC CUDA::cudart_static)
  ringcheck_cuda_options(${name} -lineinfo -Xfatbin=-compress-all -Xptxas=-warn-spills,-warn-lmem-usage
                         -Xcompiler=-Wall,-Wextra,-Wno-psabi)
  if(RINGCHECK_WERROR)
    ringcheck_cuda_options(${name} -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  # Tools that read the compile commands then see these files as the model compiles them.
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# A spill or any use of local memory is an error. The kernels fit 240 registers, yet with all 255 to
# plan for, ptxas 13.0 overshoots and spills.
function(ringcheck_kernels name)
  ringcheck_cuda_library(${name} ${ARGN})
  ringcheck_cuda_options(${name} -maxrregcount=248 -Xptxas=-Werror)
endfunction()

# For sm_90a, whatever the other architectures are: no other GPU runs these. The backward leaves no
# register over, and ptxas 12.4 spills two, so before 13.0 that is only a warning.
function(ringcheck_hopper_kernels name)
  ringcheck_cuda_library(${name} ${ARGN})
  ringcheck_cuda_options(${name} -gencode=arch=compute_90a,code=sm_90a)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13.0)
    ringcheck_cuda_options(${name} -Xptxas=-Werror)
  endif()
  set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES OFF
                        CUDA_COMPILER_LAUNCHER "bash;${strict_nvcc}")
endfunction()

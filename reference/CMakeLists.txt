add_library(rc_reference STATIC
  base/blas.c base/dtype.c base/memory.c base/pool.c base/status.c base/vector.c
  problem/case.c problem/keys.c problem/layout.c problem/mask.c problem/packing.c problem/patterns.c
  problem/problem.c problem/run_table.c problem/runs.c problem/slices.c problem/tensors.c
  exact/attention.c exact/classes.c exact/head_task.c exact/inputs.c exact/panel.c exact/pieces.c
  exact/segment.c exact/sliding.c exact/uniform.c
  engine/in_process.c engine/job.c engine/listing.c engine/plan.c engine/rank.c engine/ring.c
  engine/schedule.c engine/sinks.c engine/solo.c engine/spans.c
  cpu/backend.c cpu/kernel_f32.c cpu/kernel_f64.c cpu/nans.c)
target_link_libraries(rc_reference PUBLIC OpenMP::OpenMP_C m PRIVATE PkgConfig::openblas)
# A fused multiply-add would round a term otherwise than its compensation assumes.
set_source_files_properties(exact/sliding.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# glibc has vector exp on x86-64, and from 2.38 on Arm.
include(CheckLibraryExists)
check_library_exists(mvec _ZGVbN2v_exp "" HAVE_LIBMVEC_X86)
check_library_exists(mvec _ZGVnN2v_exp "" HAVE_LIBMVEC_ARM)
if(HAVE_LIBMVEC_X86 OR HAVE_LIBMVEC_ARM)
  target_compile_definitions(rc_reference PRIVATE RC_HAVE_LIBMVEC)
  target_link_libraries(rc_reference PRIVATE mvec)
endif()

check_library_exists(mvec _ZGVbN2v_tanh "" HAVE_LIBMVEC_TANH_X86)
check_library_exists(mvec _ZGVnN2v_tanh "" HAVE_LIBMVEC_TANH_ARM)
if(HAVE_LIBMVEC_TANH_X86 OR HAVE_LIBMVEC_TANH_ARM)
  target_compile_definitions(rc_reference PRIVATE RC_HAVE_LIBMVEC_TANH)
endif()

if(BUILD_TESTING)
  add_library(rc_test_random STATIC tests/random.c)
  target_link_libraries(rc_test_random PUBLIC rc_reference PkgConfig::cmocka)
  ringcheck_test(reference tests/attention.c SOURCES tests/twin.c LIBRARIES rc_test_random PkgConfig::mpfr)
  foreach(name dtype keys layout mask memory packing ring)
    ringcheck_test(reference tests/${name}.c LIBRARIES rc_test_random)
  endforeach()
endif()

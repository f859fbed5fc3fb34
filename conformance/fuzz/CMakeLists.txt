add_library(rc_fuzz STATIC fixture.c series.c shrink.c simpler.c target.c)
target_link_libraries(rc_fuzz PUBLIC rc_protocol PRIVATE dep::random123)

if(BUILD_TESTING)
  ringcheck_test(fuzz tests/series.c LIBRARIES rc_gpu)
  ringcheck_test(fuzz tests/shrink.c)
endif()

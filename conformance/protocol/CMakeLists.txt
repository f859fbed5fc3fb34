add_library(rc_protocol STATIC
  answers.c attempt.c case_file.c check.c descendants.c doorbell.c emit.c keeper.c keeping.c
  launch.c manifest.c meeting.c own_layout.c paths.c serve.c shard_file.c
  survey.c transcript.c verify.c)
target_link_libraries(rc_protocol PUBLIC rc_conformance)

if(BUILD_TESTING)
  foreach(name format output same_failure shard_file transcript)
    ringcheck_test(protocol tests/${name}.c)
  endforeach()
  find_package(Threads REQUIRED)
  ringcheck_test(protocol tests/serve.c LIBRARIES rc_gpu Threads::Threads)
endif()

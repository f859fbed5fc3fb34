set(fixtures ${PROJECT_SOURCE_DIR}/fixtures)
file(GLOB fixture_files CONFIGURE_DEPENDS ${fixtures}/*/*.json)
# The list is a dependency too, so that a removed fixture leaves the program.
file(CONFIGURE OUTPUT fixture_files.txt CONTENT "${fixture_files}")
add_custom_command(OUTPUT fixtures.c
  COMMAND ${CMAKE_COMMAND} -DFIXTURES=${fixtures} -DOUTPUT=fixtures.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_fixtures.cmake
  DEPENDS embed_fixtures.cmake ${fixture_files} ${CMAKE_CURRENT_BINARY_DIR}/fixture_files.txt
  VERBATIM)

add_library(rc_conformance STATIC
  diagnosis.c fixtures.c inputs.c judge.c suite.c timing.c trial.c truth.c
  files/case_json.c files/output.c files/result_json.c files/safetensors.c files/sequences.c
  files/text.c files/user_tensors.c
  repro/faults.c repro/forwarding.c repro/lse.c repro/replay.c repro/repro.c repro/s2.c
  repro/split.c repro/zigzag.c)
target_link_libraries(rc_conformance PUBLIC rc_reference dep::jansson PRIVATE dep::random123)

include(tests/gpu.cmake OPTIONAL)

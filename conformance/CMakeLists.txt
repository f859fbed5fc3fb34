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
  fixtures.c implementation.c inputs.c judge.c means.c rules.c suite.c timing.c trial.c truth.c
  diagnosis/contest.c diagnosis/decode.c diagnosis/headline.c
  diagnosis/masks.c diagnosis/merges.c diagnosis/numbers.c
  diagnosis/pairs.c diagnosis/report.c diagnosis/sample.c diagnosis/what_if.c diagnosis/words.c
  kinds/extreme.c kinds/graded.c kinds/offset.c kinds/probe.c kinds/range.c kinds/sampling.c
  kinds/scores.c noise/classes.c noise/dense.c noise/probe.c noise/scatter.c
  diagnosis/coverage.c diagnosis/gross.c diagnosis/keys.c diagnosis/places.c diagnosis/precision.c diagnosis/sources.c
  evenness.c terms.c comparison.c files/stored_results.c noise/likeness.c
  files/axes.c files/borders.c files/ids.c files/notes.c files/unread.c files/user_files.c files/user_rows.c
  workload/holdings.c workload/pairs.c workload/summary.c workload/workload.c
  files/case_json.c files/document.c files/expected.c files/input.c files/junit.c files/output.c
  files/pictures.c files/result_json.c files/safetensors.c files/sequences.c files/text.c files/user_tensors.c
  files/recognise.c files/same_failure.c
  faults/catalogue.c faults/forwarding.c faults/limits.c faults/masks.c faults/merges.c faults/pair.c
  faults/peer_rules.c faults/plain.c faults/planted.c faults/results.c faults/rig.c faults/seams.c
  faults/sharding.c faults/stepwise.c faults/traits.c faults/transfers.c
  faults/simulated/backward.c faults/simulated/fault.c faults/simulated/forward.c
  faults/simulated/operands.c faults/simulated/ring.c faults/simulated/scores.c
  repro/field_report.c repro/known.c repro/lse.c repro/replay.c repro/repro.c repro/s2.c
  repro/split.c repro/zigzag.c)
target_link_libraries(rc_conformance PUBLIC rc_reference dep::jansson PRIVATE dep::random123 dep::xml2)

if(BUILD_TESTING)
  foreach(name blind_spots case_json diagnosis inputs judge pictures planted probes scale timing user_tensors workload)
    ringcheck_test(conformance tests/${name}.c LIBRARIES rc_test_random)
  endforeach()
  ringcheck_test(conformance tests/fairness.c SOURCES tests/random_style.c LIBRARIES rc_test_random)
  ringcheck_test(conformance tests/comparison.c SOURCES tests/random_style.c LIBRARIES rc_test_random)
  foreach(name axes sequences unread)
    ringcheck_test(conformance tests/${name}.c SOURCES tests/user_file.c LIBRARIES rc_test_random)
  endforeach()
  ringcheck_test(conformance tests/suite.c LIBRARIES rc_gpu)
  ringcheck_test(conformance tests/catalogue.c)
  target_compile_definitions(test_conformance_catalogue
    PRIVATE RC_REPORTS_PAGE="${PROJECT_SOURCE_DIR}/docs/reports.md")
endif()

include(tests/gpu.cmake OPTIONAL)

set(fixtures ${PROJECT_SOURCE_DIR}/fixtures)
file(GLOB fixture_files CONFIGURE_DEPENDS ${fixtures}/*/*.json)
# The list is a dependency too, so that a removed fixture leaves the program.
file(CONFIGURE OUTPUT fixture_files.txt CONTENT "${fixture_files}")
add_custom_command(OUTPUT fixtures.c
  COMMAND ${CMAKE_COMMAND} -DFIXTURES=${fixtures} -DOUTPUT=fixtures.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/suite/embed_fixtures.cmake
  DEPENDS suite/embed_fixtures.cmake ${fixture_files} ${CMAKE_CURRENT_BINARY_DIR}/fixture_files.txt
  VERBATIM)

add_library(rc_conformance STATIC fixtures.c
  io/input.c io/json_file.c io/notes.c io/output.c io/paths.c io/safetensors.c io/text.c
  formats/case_json.c formats/recognise.c formats/slices_json.c formats/stored_results.c
  formats/user/axes.c formats/user/borders.c formats/user/files.c formats/user/ids.c
  formats/user/masks.c formats/user/rows.c formats/user/sequences.c formats/user/tensors.c
  formats/user/unread.c
  inputs/extreme.c inputs/graded.c inputs/inputs.c inputs/offset.c inputs/probe.c inputs/range.c
  inputs/rules.c inputs/sampling.c inputs/scores.c
  bounds/classes.c bounds/dense.c bounds/probe.c bounds/repetition.c bounds/scatter.c bounds/truth.c
  judge/aggregate.c judge/evenness.c judge/judge.c
  diagnosis/coverage.c diagnosis/decode.c diagnosis/gross.c diagnosis/headline.c
  diagnosis/hypothesis.c diagnosis/hypothesis_test.c diagnosis/keys.c diagnosis/lists.c
  diagnosis/masks.c diagnosis/merges.c diagnosis/message.c diagnosis/misplaced.c diagnosis/numbers.c
  diagnosis/other_case.c diagnosis/pairs.c diagnosis/places.c diagnosis/precision.c
  diagnosis/report.c diagnosis/sample.c diagnosis/sources.c diagnosis/terms.c
  results/expected.c results/junit.c results/pictures.c results/result_json.c results/same_failure.c
  suite/comparison.c suite/implementation.c suite/suite.c suite/trial.c
  workload/holdings.c workload/pairs.c workload/summary.c workload/timing.c workload/workload.c
  supervision/descendants.c supervision/launch.c supervision/open_watch.c supervision/supervisor.c
  supervision/supervisor_process.c supervision/transcript.c
  protocol/answers.c protocol/attempt.c protocol/case_file.c protocol/check.c protocol/emit.c
  protocol/manifest.c protocol/own_layout.c protocol/rank_files.c protocol/rendezvous.c
  protocol/serve.c protocol/shard_file.c protocol/survey.c protocol/verify.c
  faults/forwarding.c faults/interception.c faults/limits.c faults/masks.c faults/merges.c
  faults/pair.c faults/peer_rules.c faults/plain.c faults/planted.c faults/registry.c
  faults/results.c faults/seams.c faults/sharding.c faults/simulated/backward.c
  faults/simulated/fault.c faults/simulated/forward.c faults/simulated/operands.c
  faults/simulated/ring.c faults/simulated/scores.c faults/stepwise.c faults/traits.c
  faults/transfers.c
  replay/field_report.c replay/known.c replay/lse.c replay/replay.c replay/repro.c replay/s2.c
  replay/split.c replay/zigzag.c
  fuzz/fixture.c fuzz/series.c fuzz/shrink.c fuzz/simpler.c fuzz/target.c)
target_link_libraries(rc_conformance PUBLIC rc_reference PkgConfig::jansson PRIVATE PkgConfig::xml2)
target_include_directories(rc_conformance SYSTEM PUBLIC ${random123_INCLUDE_DIR})

add_subdirectory(tests)

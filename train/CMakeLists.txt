target_sources(lockstep_host PRIVATE
  checkpoint/checkpointer.cpp checkpoint/file.cpp checkpoint/folder.cpp checkpoint/run_identity.cpp
  cli/app.cpp cli/app_runs.cpp cli/aracena_app.cpp cli/archive_choice.cpp cli/array_data.cpp cli/class_names.cpp
  cli/doctor.cpp cli/execution.cpp cli/flags.cpp cli/genome_data.cpp cli/image_app.cpp cli/imported.cpp
  cli/local_ranks.cpp cli/named_losses.cpp cli/predict_command.cpp cli/program.cpp cli/region_flags.cpp
  cli/remembered.cpp cli/sequence_layout.cpp cli/sequence_prediction.cpp cli/slurm.cpp cli/supervision.cpp
  cli/sweep_flags.cpp cli/time_limit.cpp cli/train_command.cpp cli/training_flags.cpp
  loop/cross_validation.cpp loop/evaluator.cpp loop/folds.cpp loop/health.cpp loop/monitor.cpp loop/observers.cpp
  loop/predict.cpp loop/predict_bigwig.cpp loop/scorer.cpp loop/start.cpp loop/teams.cpp loop/trainer.cpp
  loop/training_steps.cpp
  metrics/by_name.cpp metrics/classification.cpp metrics/metric.cpp metrics/regression.cpp metrics/tracks.cpp
  output/config.cpp output/console.cpp output/folder_lock.cpp output/log.cpp output/run_folder.cpp
  output/tensorboard.cpp
  report/chart.cpp report/comparison.cpp report/markup.cpp report/output_picture.cpp report/page.cpp report/picture.cpp
  report/pictures.cpp report/reporter.cpp report/run.cpp report/standings.cpp report/standings_page.cpp
  report/track_picture.cpp
  step/data_parallel.cpp step/hit_meter.cpp step/loss_meter.cpp step/objective.cpp step/source.cpp step/step_timer.cpp
  step/stepper.cpp
  sweep/failure.cpp sweep/ledger.cpp sweep/space.cpp sweep/sweep.cpp
  task/output_names.cpp task/task.cpp)
set_source_files_properties(cli/local_ranks.cpp TARGET_DIRECTORY lockstep_host
                            PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_MPIEXEC="${MPIEXEC_EXECUTABLE}")

set(generated ${CMAKE_CURRENT_BINARY_DIR}/tensorboard.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/tensorboard.pb.h)
add_custom_command(OUTPUT ${generated} DEPENDS output/tensorboard.proto
                   COMMAND protobuf::protoc --cpp_out=. -I ${CMAKE_CURRENT_SOURCE_DIR}/output tensorboard.proto)
add_library(lockstep_events OBJECT ${generated})  # Apart from our own code, and so from its warnings.
target_compile_features(lockstep_events PRIVATE cxx_std_20)
target_include_directories(lockstep_events SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(lockstep_events PUBLIC protobuf::libprotobuf-lite)
target_link_libraries(lockstep_host PRIVATE lockstep_events)
target_sources(lockstep_host INTERFACE $<TARGET_OBJECTS:lockstep_events>)

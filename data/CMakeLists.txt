target_sources(lockstep_host PRIVATE
  aracena/dataset.cpp aracena/doubts.cpp aracena/example.cpp aracena/pairing.cpp aracena/regions.cpp
  aracena/sides.cpp aracena/tracks.cpp aracena/windows.cpp
  arrays/finder.cpp arrays/panels.cpp arrays/sample_array.cpp
  cache/cache.cpp cache/memory_limit.cpp cache/nameless_file.cpp cache/samples.cpp cache/stream.cpp cache/whole.cpp
  datasets/augment.cpp
  datasets/dataset.cpp datasets/field.cpp datasets/hdf5_fields.cpp datasets/multi_dataset.cpp datasets/rows.cpp
  datasets/hdf5_samples.cpp datasets/labels.cpp datasets/overlap.cpp datasets/tensor_dataset.cpp datasets/views.cpp
  files/copies.cpp files/file_list.cpp files/file_range.cpp files/file_stamp.cpp
  genome/chromosomes.cpp genome/genome.cpp genome/holdout.cpp genome/regions.cpp genome/score_table.cpp
  genome/signals.cpp genome/tile_cache.cpp genome/track.cpp genome/track_files.cpp genome/track_list.cpp
  genome/variants.cpp genome/windows.cpp
  hdf5/array.cpp hdf5/attributes.cpp hdf5/encoding.cpp hdf5/file.cpp hdf5/filters.cpp hdf5/header.cpp
  hdf5/output_file.cpp hdf5/sources.cpp hdf5/storage.cpp hdf5/stored_type.cpp hdf5/survey.cpp hdf5/texts.cpp
  hdf5/array_storage.cpp hdf5/npy.cpp hdf5/writer.cpp
  images/arrays.cpp images/dataset.cpp images/example.cpp images/file_bytes.cpp images/folder.cpp images/image.cpp
  images/jpeg.cpp images/pack.cpp images/photos.cpp images/pixels.cpp images/png.cpp images/records.cpp
  images/brightness.cpp images/raster.cpp images/resample.cpp images/survey.cpp images/tiff.cpp
  inspect.cpp
  loading/loader.cpp loading/plan.cpp loading/read_ahead.cpp loading/resident.cpp loading/step.cpp
  loading/step_reader.cpp
  points/dataset.cpp points/example.cpp points/inventory.cpp points/las.cpp points/plot_table.cpp points/sampling.cpp
  points/units.cpp
  text/lines.cpp text/ranges.cpp text/table.cpp text/table_cell.cpp
  voxels/example.cpp voxels/folds.cpp)

# Without its library, a reader's stand-in says what to install.
function(lockstep_optional_reader source library)
  if(TARGET ${library})
    target_sources(lockstep_host PRIVATE ${source}.cpp)
    target_link_libraries(lockstep_host PRIVATE ${library})
  else()
    target_sources(lockstep_host PRIVATE ${source}_absent.cpp)
  endif()
endfunction()
lockstep_optional_reader(genome/bigwig lockstep::BigWig)
lockstep_optional_reader(genome/fasta lockstep::hts)
lockstep_optional_reader(points/laz lockstep::laszip)

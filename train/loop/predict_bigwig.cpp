#include "lockstep/train/loop/predict_bigwig.hpp"

#include <map>

#include "lockstep/data/genome/track_files.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/task/output_names.hpp"

namespace lockstep {

namespace genome = data::genome;

void predict_bigwig(const Prediction& job, std::span<const genome::Region> regions, genome::Chromosomes known,
                    const std::filesystem::path& file, Group& group, const TrainOptions& options) {
  std::map<std::string, int64_t> ends;
  for (const genome::Region& region : regions) ends[region.chromosome] = std::max(ends[region.chromosome], region.end);
  if (ends.contains("")) fail("the samples have no regions, so they cannot be written as bigWig; end the name in .h5");
  for (const auto& [name, end] : ends) {
    if (known.find(name) == nullptr) known.add({name, end});
  }
  std::vector<std::string> names;
  if (!options.init.empty()) names = output_names_in(load_metadata(options.init))["tracks"];
  std::optional<genome::TrackFiles> files;
  auto region = regions.begin();
  predict_batches(job, group, options, [&](const Tensors& outputs) {
    const Tensor& batch = outputs[0];
    if (batch.dim() != 3) fail("tracks are (batch, tracks, bins), but the model gives {}", outputs.str());
    if (std::ssize(names) != batch.size(1)) names.clear();
    while (std::ssize(names) < batch.size(1)) names.push_back(std::to_string(names.size()));
    if (!files) files.emplace(file, names, known);
    for (int64_t row = 0; row < batch.size(0); ++row) files->add(*region++, select(batch, 0, row).to_vector());
  });
  if (!files) return;
  Console(!options.quiet)
      .line(fmt::format("the predictions for {} are in {}", counted(std::ssize(regions), "window"),
                        list_some(files->finish(), 4)));
}

}  // namespace lockstep

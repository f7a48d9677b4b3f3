#include "lockstep/train/cli/sequence_prediction.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "lockstep/data/genome/score_table.hpp"
#include "lockstep/data/genome/track_files.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {
namespace {

namespace genome = data::genome;
using genome::Window;

constexpr const char* kKey = "lockstep.tracks";
/// By OutputKind.
constexpr std::array<std::string_view, 7> kKinds = {"class logits",   "logits", "probabilities", "log rates",
                                                    "profile logits", "values", "unknown"};

/// Gives `take`, on the first rank, each window's index and its (tracks, bins), which run along the plus strand.
void predict_windows(const SequencePrediction& job, const std::vector<Window>& windows,
                     const std::function<void(size_t, std::span<const float>)>& take) {
  const size_t strands = job.both_strands ? 2 : 1, bins = job.layout.shape.bins;
  std::vector<Window> seen;
  for (const Window& window : windows) {
    seen.push_back(window);
    if (job.both_strands) seen.emplace_back(window).region.is_minus = !window.region.is_minus;
  }
  genome::Windows samples(job.sources, job.layout.shape, {}, seen);
  std::vector<float> mean(job.tracks.names.size() * bins);
  size_t next = 0;
  const auto add = [&](const float* tracks) {
    const bool is_minus = seen[next].region.is_minus;
    for (size_t track = 0; track < job.tracks.names.size(); ++track) {
      float* out = &mean[bins * (is_minus ? job.tracks.partners[track] : track)];
      for (size_t bin = 0; bin < bins; ++bin)
        out[is_minus ? bins - 1 - bin : bin] += *tracks++ / static_cast<float>(strands);
    }
    if (++next % strands != 0) return;
    take(next / strands - 1, mean);
    std::ranges::fill(mean, 0.F);
  };
  predict_batches({job.model, samples}, *job.app.world().group(), job.app.options(), [&](const Tensors& outputs) {
    const std::vector<float> values = job.layout.predicted(outputs).to_vector();
    for (size_t at = 0; at < values.size(); at += mean.size()) add(&values[at]);
  });
}

void write_bigwigs(const SequencePrediction& job, std::span<const genome::Region> regions) {
  std::vector<Window> windows;
  for (const genome::Region& region : regions) {
    for (const genome::Region& part : region.covered_by(job.layout.shape.span())) windows.push_back({part});
  }
  std::optional<genome::TrackFiles> files;
  if (job.app.world().rank() == 0)
    files.emplace(job.app.prediction_file(), job.tracks.names, job.sources.genome->chromosomes());
  predict_windows(job, windows,
                  [&](size_t index, std::span<const float> tracks) { files->add(windows[index].region, tracks); });
  if (files)
    job.app.say(fmt::format("the predictions for {} are in {}", counted(std::ssize(windows), "window"),
                            list_some(files->finish(), 4)));
}

void write_arrays(const SequencePrediction& job, std::span<genome::Region> regions) {
  const genome::WindowShape& shape = job.layout.shape;
  std::vector<Window> windows;
  for (genome::Region& region : regions) windows.push_back({region = region.centred(shape.span())});
  std::optional<data::Hdf5Writer> file;
  if (job.app.world().rank() == 0) file.emplace(job.app.prediction_file());
  predict_windows(job, windows, [&](size_t /*index*/, std::span<const float> tracks) {
    file->append("predictions", Tensor::from(std::vector(tracks.begin(), tracks.end()), {1, shape.tracks, shape.bins}));
  });
  if (!file) return;
  genome::write_regions(regions, *file);
  file->write("tracks", job.tracks.names);
  file->finish();
  job.app.say(fmt::format("the predictions for {} are in {}", counted(std::ssize(windows), "window"),
                          job.app.prediction_file()));
}

}  // namespace

TrackMeaning TrackMeaning::of(std::span<const genome::Track> tracks, OutputKind kind) {
  TrackMeaning meaning{.kind = kind};
  for (const genome::Track& track : tracks) {
    meaning.names.push_back(track.name);
    meaning.partners.push_back(track.partner);
  }
  return meaning;
}

std::optional<TrackMeaning> TrackMeaning::in(const Metadata& metadata) {
  if (!metadata.contains(kKey)) return std::nullopt;
  TrackMeaning meaning{output_names_in(metadata)["tracks"]};
  try {
    const nlohmann::json stored = nlohmann::json::parse(metadata.at(kKey));
    stored.at("partners").get_to(meaning.partners);
    const auto* kind = std::ranges::find(kKinds, stored.at("output").get<std::string>());
    const size_t count = meaning.names.size();
    meaning.kind = static_cast<OutputKind>(kind - kKinds.begin());
    if (kind != kKinds.end() && count > 0 && meaning.partners.size() == count &&
        std::ranges::max(meaning.partners) < count)
      return meaning;
  } catch (const nlohmann::json::exception& error) {
    fail("{} in the weights' metadata is damaged ({})", kKey, error.what());
  }
  fail("{} in the weights' metadata does not fit their tracks", kKey);
}

void TrackMeaning::store(Metadata& metadata) const {
  metadata[kKey] = nlohmann::json{{"partners", partners}, {"output", kKinds[static_cast<size_t>(kind)]}}.dump();
}

void predict_regions(const SequencePrediction& job, const std::filesystem::path& bed) {
  const bool wants_bigwig = genome::is_bigwig(job.app.prediction_file());
  if (!wants_bigwig && !names_hdf5(job.app.prediction_file())) {
    fail("tracks are written as bigWig or HDF5, which {} is not the name for; end it in .bw or .h5",
         job.app.prediction_file());
  }
  std::vector<genome::Region> regions = genome::read_bed(bed, job.sources.genome->chromosomes(), *job.sources.cache);
  wants_bigwig ? write_bigwigs(job, regions) : write_arrays(job, regions);
}

void score_variants(const SequencePrediction& job, const std::filesystem::path& vcf) {
  const std::string& file = job.app.prediction_file();
  if (!file.ends_with(".tsv") && !file.ends_with(".txt"))
    fail("scores are a table with tabs, which {} is not the name for; end it in .tsv", file);
  const std::vector<genome::Variant> variants = genome::read_vcf(vcf, *job.sources.genome, *job.sources.cache);
  std::vector<Window> windows;
  for (const genome::Variant& variant : variants) {
    const genome::Region region =
        genome::Region{variant.chromosome, variant.position - 1, variant.position}.centred(job.layout.shape.span());
    windows.insert(windows.end(), {{region}, {region, variant.is_spelled_out() ? &variant : nullptr}});
  }
  std::optional<genome::ScoreTable> table;
  if (job.app.world().rank() == 0) table.emplace(file, job.tracks.names, job.layout.kind == OutputKind::kProfileLogits);
  std::vector<float> ref;
  predict_windows(job, windows, [&](size_t index, std::span<const float> tracks) {
    if (index % 2 == 0) return ref.assign(tracks.begin(), tracks.end());
    windows[index].variant != nullptr ? table->add(variants[index / 2], ref, tracks)
                                      : table->add(variants[index / 2], {}, {});
  });
  if (table) table->finish();
  job.app.say(fmt::format("the scores of {} are in {}", counted(std::ssize(variants), "allele"), file));
}

}  // namespace lockstep

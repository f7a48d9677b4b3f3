#include "lockstep/train/cli/genome_data.hpp"

#include <algorithm>

#include "lockstep/data/genome/holdout.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/sequence_prediction.hpp"

namespace lockstep {
namespace {

namespace genome = data::genome;
using data::Split;
using genome::Windows;

constexpr std::array kOwnFlags = {
    "--regions",         "--tracks",           "--variants",    "--stranded", "--shift", "--reverse-complement",
    "--val-chromosomes", "--test-chromosomes", "--both-strands"};
constexpr std::array kArrayFlags = {"--data", "--input", "--target", "--val-data", "--test-data", "--augment"};

/// The fields of the loss's targets. The layout learns from the loss what the output is.
std::vector<data::Field> fit_loss(Supervision& supervision, const importer::Model& model, SequenceLayout& layout) {
  std::vector<data::Field> fields;
  for (size_t i = 0; i < supervision.targets().size(); ++i) {
    if (i < model.outputs().size()) supervision.adapt(i, model.outputs()[i].shape, /*will_be_cropped=*/false);
    fields.push_back(layout.field_for(supervision.targets()[i].port));
  }
  const auto is_tracks = [&](const data::Field& field) { return field.shape.product() != layout.shape.counts; };
  if (std::ranges::count_if(fields, is_tracks) != 1)
    fail("the loss must take the tracks as one target, but it takes {}", data::Fields::describe(fields));
  if (layout.shape.counts == 0) layout.kind = supervision.kind_of(layout.tracks_output);
  return fields;
}

/// As the losses that go by name expect.
void put_bins_last(Task& task, const SequenceLayout& layout) {
  Loss& loss = task.heads[layout.tracks_output].loss;
  if (!loss) return;
  loss = [&layout, inner = loss](const Tensor& output, const Tensor& target) {
    return inner(layout.as_tracks(output), layout.as_tracks(target));
  };
}

void require_suitable(const genome::Signals& signals, const Supervision& supervision, const SequenceLayout& layout) {
  for (const Supervision::Target& target : supervision.targets()) {
    if (target.range) signals.require_within(target.range->most, layout.shape.bin_size);
  }
  if (layout.shape.counts > 0) signals.require_within(INFINITY, layout.shape.bin_size);
}

std::unique_ptr<Metric> usual_metric(const SequenceLayout& layout, const std::vector<std::string>& names,
                                     const std::string& prefix) {
  if (layout.shape.counts > 0)
    return profile_scores(std::bind_front(&SequenceLayout::profile_values, &layout), layout.shape.counts, prefix);
  return track_scores({std::bind_front(&SequenceLayout::track_values, &layout), names}, prefix);
}

}  // namespace

GenomeData::GenomeData(App& app) : app_(app) {
  Flags& flags = app.flags();
  flags.group("Or a genome, for a sequence model");
  flags.path("--genome", genome_, "FASTA file, plain or in bgzip");
  flags.files("--tracks", tracks_, "bigWig files, or a table such as Basenji's targets.txt");
  regions_.add_to(flags);
  flags.toggle("--stranded", track_options_.stranded, true, "The tracks come in pairs, which swap with the strand");
  flags.number("--bin-size", bin_size_, {1}, "Bases in each of the model's bins; otherwise 1");
  flags.choice("--summarization", track_options_.pooling, {"sum", "mean", "max", "median"}, "Of a bin's bases");
  flags.choice("--convention", track_options_.convention, {"current", "borzoi"}, "What the table's transforms mean");
  flags.number("--shift", augmentation_.shift, {0, 1e9}, "Move training windows by up to so many bases");
  flags.toggle("--reverse-complement", augmentation_.reverse_complement, true, "Train on either strand, at random");
  flags.path("--variants", variants_, "VCF file, whose scores to --predict");
  flags.toggle("--both-strands", both_strands_, true, "--predict the mean of both strands");
  app.remember({"--bin-size"});
}

bool GenomeData::is_given() const {
  for (const char* flag : genome_.empty() ? std::span<const char* const>(kOwnFlags) : kArrayFlags) {
    if (!app_.flags().given(flag) || app_.flags().value(flag).value_or("0") == "0") continue;
    fail("{} {}", flag,
         genome_.empty() ? "needs --genome, a FASTA file" : "is for arrays, and cannot go with --genome");
  }
  return !genome_.empty();
}

std::vector<std::string> GenomeData::usual_losses(const importer::Model& model) const {
  const std::vector<importer::Port>& outputs = model.outputs();
  if (genome_.empty() || model.has_loss() || outputs.size() != 2) return {};
  if (outputs[0].shape.product() < outputs[1].shape.product()) return {"mse", "multinomial"};
  return {"multinomial", "mse"};
}

std::vector<genome::Track> GenomeData::list_tracks() const {
  if (tracks_.empty()) fail("give --tracks, the bigWig files that the model's outputs stand for");
  return genome::list_tracks(tracks_, track_options_);
}

Windows::Sources GenomeData::open(std::vector<genome::Track> tracks) const {
  const auto tiles = std::make_shared<genome::TileCache>(app_.cache_bytes());
  return {std::make_shared<genome::Genome>(genome_, tiles, *app_.cache()),
          tracks.empty() ? nullptr : std::make_shared<genome::Signals>(std::move(tracks), tiles), app_.cache()};
}

std::vector<genome::Region> GenomeData::training_regions(const Windows::Sources& sources, int64_t span,
                                                         double val_fraction) const {
  if (regions_.file.empty()) fail("give --regions, a BED file of the windows");
  data::Cache& cache = *sources.cache;
  std::vector<genome::Region> regions = genome::read_bed(regions_.file, sources.genome->chromosomes(), cache);
  for (genome::Region& region : regions) region = region.centred(span);
  sources.signals->require_fit(regions, sources.genome->chromosomes(), cache);
  genome::hold_out(regions, {regions_.val_chromosomes, regions_.test_chromosomes, val_fraction, app_.options().seed},
                   cache);
  if (std::ranges::count(regions, Split::kValidation, &genome::Region::split) == 0 && !app_.cross_validating())
    app_.say("there is no validation data; --val-chromosomes would hold some out");
  if (!cache.options().warn) return regions;
  for (const Split held : {Split::kValidation, Split::kTest})
    cache.warn(genome::overlaps(regions, held, augmentation_.shift));
  const bool turns = augmentation_.reverse_complement || std::ranges::any_of(regions, &genome::Region::is_minus);
  if (turns) cache.warn(genome::unpaired_strands(sources.signals->tracks()));
  return regions;
}

void GenomeData::train(importer::Model& model, Supervision& supervision, const std::vector<std::string>& metrics,
                       double val_fraction) {
  if (!variants_.empty() || both_strands_) fail("--variants and --both-strands are for lockstep predict");
  const std::vector<genome::Track> tracks = list_tracks();
  SequenceLayout layout(model, std::ssize(tracks), bin_size_, *app_.cache());
  const std::vector<data::Field> fields = fit_loss(supervision, model, layout);
  app_.say(layout.describe());
  const Windows::Sources sources = open(tracks);
  require_suitable(*sources.signals, supervision, layout);
  const std::vector<genome::Region> regions = training_regions(sources, layout.shape.span(), val_fraction);
  const auto windows_of = [&](Split split, const genome::Augmentation& augmentation = {}) {
    std::vector<genome::Window> own;
    for (const genome::Region& region : regions) {
      if (region.split == split) own.push_back({region});
    }
    return own.empty() ? nullptr
                       : std::make_unique<Windows>(sources, layout.shape, fields, std::move(own), augmentation);
  };
  const auto train = windows_of(Split::kTrain, augmentation_), unaugmented = windows_of(Split::kTrain);
  const auto validation = windows_of(Split::kValidation), test = windows_of(Split::kTest);

  const TrackMeaning meaning = TrackMeaning::of(tracks, layout.kind);
  meaning.store(app_.options().metadata);
  app_.name_outputs("tracks", meaning.names);
  app_.options().identity.insert({{"--tracks", fmt::format("{:016x}", sources.signals->checksum())},
                                  {"--shift", std::to_string(augmentation_.shift)},
                                  {"--reverse-complement", augmentation_.reverse_complement ? "on" : "off"}});

  Task task{.model = model,
            .train = *train,
            .validation = validation.get(),
            .test = test.get(),
            .unaugmented = unaugmented.get()};
  const bool has_own_metrics = !metrics.empty() || is_yes_or_no(layout.kind);
  supervision.complete(task, has_own_metrics ? metrics : std::vector<std::string>{"none"});
  put_bins_last(task, layout);
  const auto metric = usual_metric(layout, meaning.names, "val"),
             test_metric = usual_metric(layout, meaning.names, "test");
  if (!has_own_metrics) std::tie(task.metric, task.test_metric) = std::pair(metric.get(), test_metric.get());
  const Picture picture =
      regions_.picture(app_, task, std::bind_front(&SequenceLayout::track_values, &layout), meaning.names);
  if (layout.shape.bins > 1) task.picture = &picture;
  app_.train(task);
}

void GenomeData::predict(importer::Model& model) {
  if (regions_.file.empty() == variants_.empty()) fail("give either --regions or --variants, to say what to predict");
  const std::string& init = app_.options().init;
  const std::optional<TrackMeaning> stored = init.empty() ? std::nullopt : TrackMeaning::in(load_metadata(init));
  const TrackMeaning meaning = stored ? *stored : TrackMeaning::of(list_tracks(), OutputKind::kUnknown);
  SequenceLayout layout(model, std::ssize(meaning.names), bin_size_, *app_.cache());
  if (layout.shape.counts == 0) layout.kind = meaning.kind;
  app_.say(layout.describe());
  const SequencePrediction job{app_, model, layout, meaning, open({}), both_strands_};
  variants_.empty() ? predict_regions(job, regions_.file) : score_variants(job, variants_);
}

}  // namespace lockstep

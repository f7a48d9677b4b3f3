#include "lockstep/train/cli/aracena_app.hpp"

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/genome/bigwig.hpp"
#include "lockstep/data/genome/track.hpp"
#include "lockstep/data/text/number.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/layers/losses.hpp"
#include "lockstep/train/cli/imported.hpp"
#include "lockstep/train/loop/predict_bigwig.hpp"

namespace lockstep {

namespace aracena = data::aracena;
namespace genome = data::genome;

AracenaApp::AracenaApp(const std::string& name, const std::string& description, aracena::Options defaults)
    : App(name, description + "\nGiven no data, it trains briefly on an example that it generates.",
          fmt::format("mpirun -np 4 {} --reference reference.h5 --targets E116.h5 \\\n"
                      "    --mapping train.csv --val-mapping valid.csv --individual E116 --out runs/e116",
                      name)),
      data_(std::move(defaults)) {
  Flags& own = flags();
  own.group("Data");
  own.files("--reference", data_.reference, "HDF5 file with ref_epigenome and regions, or bigWig files");
  own.files("--targets", data_.targets, "HDF5 file with targets and regions, or bigWig files");
  own.path("--mapping", data_.mapping, "Table that pairs their windows; otherwise regions do");
  own.text("--individual", data_.individual,
           "The row of the table that goes with --targets, or a name for each of its files");
  own.path("--val-mapping", data_.val_mapping, "Table of the validation windows");
  own.number("--val-fraction", data_.val_fraction, {0, 1}, "Or hold out this part of the windows");
  regions_.add_to(own);
  own.number("--window-size", data_.window_size, {1, 1e9}, "Centre so many bases on each of --regions");
  own.text(
      "--input-tracks", data_.input_tracks,
      data_.input_tracks.empty() ? "Like 0,3,10-12 or all; otherwise 4766, or 0 if absent" : "Like 0,3,10-12 or all");
  own.text("--target-tracks", data_.target_tracks, "Likewise");
  own.texts("--track-names", track_names_, "LIST", "Of those targets; otherwise the files'");
  own.choice("--summarization", summarization_, {"mean", "sum"}, "sum multiplies values by --bin-size");
  own.number("--bin-size", data_.bin_size, {1}, "Bases in a bin");
  remember({"--input-tracks", "--summarization", "--bin-size", "--window-size"});
  remember_of_outputs({"--target-tracks"});
}

int AracenaApp::run(int argc, char** argv, const MakeModel& make_model) {
  return App::run(argc, argv, [&] {
    const aracena::Splits splits = open_data();
    const std::unique_ptr<nn::Module> model = choose_model(*splits.train, make_model);
    predicting() ? predict_from(splits, *model) : train_on(splits, *model);
  });
}

std::vector<std::string> AracenaApp::track_names(const aracena::Splits& splits) const {
  const std::vector<std::string>& names = track_names_.empty() ? splits.track_names : track_names_;
  if (!names.empty() && names.size() != splits.target_tracks.size()) {
    fail("--track-names has {}, but there are {}", counted(std::ssize(names), "name"),
         counted(std::ssize(splits.target_tracks), "target track"));
  }
  return names;
}

void AracenaApp::train_on(const aracena::Splits& splits, nn::Module& model) {
  // The default depends on the file, so the weights must keep what it came to.
  if (data_.input_tracks.empty()) data_.input_tracks = std::to_string(splits.input_tracks[0]);
  std::vector<std::string> numbers, names = track_names(splits);
  for (const int64_t track : splits.target_tracks) numbers.push_back(std::to_string(track));
  name_outputs("tracks", names.empty() ? numbers : names);
  // A name that is a number could be taken for another track's.
  const bool has_aliases =
      std::ranges::none_of(names, [](const auto& name) { return data::plain_number(name).has_value(); });
  const TrackScoring scoring{rates_from_tracks,  numbers,           has_aliases ? names : std::vector<std::string>(),
                             /*pools=*/true,
                             /*has_input=*/true, splits.individuals};
  const auto metric = track_scores(scoring, "val"), test_metric = track_scores(scoring, "test");
  Task task{model,        poisson_nll_loss,  *splits.train,    splits.validation.get(),
            metric.get(), splits.test.get(), test_metric.get()};
  for (size_t i = names.size(); i < numbers.size(); ++i) names.push_back("Track " + numbers[i]);
  const Picture picture = regions_.picture(*this, task, rates_from_tracks, names);
  task.picture = &picture;
  const Summary summary = train(task);
  if (task.validation != nullptr && !summary.interrupted && !summary.best.scores.empty()) {
    say(fmt::format("the best weights have a Pearson of {:.3f}, and the input alone has {:.3f}",
                    score_of(summary.best.scores, "val_pearson"), score_of(summary.best.scores, "val_input_pearson")));
  }
  warn_for_other_ranks();
}

void AracenaApp::predict_from(const aracena::Splits& splits, nn::Module& model) {
  const auto& [samples, split] = splits.test         ? std::pair(splits.test, data::Split::kTest)
                                 : splits.validation ? std::pair(splits.validation, data::Split::kValidation)
                                                     : std::pair(splits.train, data::Split::kTrain);
  const Prediction job{model, *samples, [](const Tensor& x) { return exp(x); }};
  if (!genome::is_bigwig(prediction_file())) return predict(job);
  std::vector<genome::Region> regions = splits.regions;
  std::erase_if(regions, [split = split](const genome::Region& region) { return region.split != split; });
  predict_bigwig(job, regions, splits.chromosomes, prediction_file(), *world().group(), options());
}

std::unique_ptr<nn::Module> AracenaApp::choose_model(const data::Dataset& samples, const MakeModel& make_model) {
  const Shape input = samples.input().shape, target = samples.target().shape;
  if (std::unique_ptr<importer::Model> model = load_imported(*this)) {
    require_fit(*model, input, predicting() ? std::nullopt : std::optional(target));
    expect_raw_output(*this, *model, "log rates");
    return model;
  }
  return make_model(input[0], predicting() ? initial_length("head.bias").value_or(1) : target[0]);
}

void AracenaApp::warn_for_other_ranks() {
  const std::vector<std::string> lines = world().transport().gather(negative_target_, "the survey of targets");
  const auto first = std::ranges::find_if_not(lines, &std::string::empty);
  if (first != lines.end()) cache()->warn(*first);
}

aracena::Splits AracenaApp::open_data() {
  constexpr int64_t kExampleEpochs = 10;
  const auto are_bigwig = [](const std::string& files) { return !files.empty() && genome::lists_tracks(files); };
  if (are_bigwig(data_.reference)) flags().unless_given("--input-tracks", data_.input_tracks, "all");
  if (are_bigwig(data_.targets)) flags().unless_given("--target-tracks", data_.target_tracks, "all");
  aracena::Options chosen = data_;
  chosen.scale = summarization_ == Summarization::kSum ? static_cast<double>(data_.bin_size) : 1;
  std::tie(chosen.regions, chosen.val_chromosomes, chosen.test_chromosomes) =
      std::tie(regions_.file, regions_.val_chromosomes, regions_.test_chromosomes);
  chosen.heeds_splits = !predicting();
  if (predicting() && !are_bigwig(data_.reference)) chosen.window_size.reset();  // The weights may remember one.
  chosen.covers_regions = genome::is_bigwig(prediction_file());
  chosen.cache = cache();
  chosen.seed = options().seed;
  if (!predicting()) {
    chosen.on_negative_target = [this](const std::string& line) {
      negative_target_ =
          line + "; the Poisson loss is for counts and rates, and has no minimum there, so clip them at 0";
      cache()->warn(negative_target_);
    };
  }
  if (chosen.reference.empty() && chosen.targets.empty() && chosen.mapping.empty() && chosen.val_mapping.empty()) {
    chosen = with_example(chosen, generate_example([](const auto& folder) { aracena::write_example(folder); }));
    keep_brief(kExampleEpochs);
  }
  if (chosen.reference.empty() || (chosen.targets.empty() && !predicting())) {
    fail("give {}", predicting() ? "--reference" : "both --reference and --targets");
  }
  return aracena::open(chosen);
}

}  // namespace lockstep

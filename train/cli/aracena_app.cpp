#include "lockstep/train/cli/aracena_app.hpp"

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/losses.hpp"
#include "lockstep/train/cli/imported.hpp"
#include "lockstep/train/report/pictures.hpp"

namespace lockstep {

namespace aracena = data::aracena;

AracenaApp::AracenaApp(const std::string& name, const std::string& description, aracena::Options defaults)
    : App(name, description + "\nGiven no data, it trains briefly on an example that it generates.",
          fmt::format("mpirun -np 4 {} --reference reference.h5 --targets E116.h5 \\\n"
                      "    --mapping train.csv --val-mapping valid.csv --individual E116 --out runs/e116",
                      name)),
      data_(std::move(defaults)) {
  Flags& own = flags();
  own.group("Data");
  own.files("--reference", data_.reference, "HDF5 file with ref_epigenome and regions");
  own.files("--targets", data_.targets, "HDF5 file with targets and regions");
  own.path("--mapping", data_.mapping, "Table that pairs their windows; otherwise regions do");
  own.text("--individual", data_.individual, "The row of the table that goes with --targets");
  own.path("--val-mapping", data_.val_mapping, "Table of the validation windows");
  own.number("--val-fraction", data_.val_fraction, {0, 1}, "Or hold out this part of the windows");
  own.text(
      "--input-tracks", data_.input_tracks,
      data_.input_tracks.empty() ? "Like 0,3,10-12 or all; otherwise 4766, or 0 if absent" : "Like 0,3,10-12 or all");
  own.text("--target-tracks", data_.target_tracks, "Likewise");
  own.choice("--summarization", summarization_, {"mean", "sum"}, "sum multiplies values by --bin-size");
  own.number("--bin-size", bin_size_, {1}, "Bases in a bin");
  remember({"--input-tracks", "--summarization", "--bin-size"});
  remember_of_outputs({"--target-tracks"});
}

int AracenaApp::run(int argc, char** argv, const MakeModel& make_model) {
  return App::run(argc, argv, [&] {
    const aracena::Splits splits = open_data();
    const std::unique_ptr<nn::Module> model = choose_model(*splits.train, make_model);
    if (predicting()) {
      return predict(
          {*model, *(splits.validation ? splits.validation : splits.train), [](const Tensor& x) { return exp(x); }});
    }
    // The default depends on the file, so the weights must keep what it came to.
    if (data_.input_tracks.empty()) data_.input_tracks = std::to_string(splits.input_tracks[0]);
    std::vector<std::string> names;
    for (const int64_t track : splits.target_tracks) names.push_back(std::to_string(track));
    name_outputs("tracks", names);
    const RatePearson pearson(splits.target_tracks);
    const Picture tracks = report::tracks_picture(splits.train->input().shape[1]);
    train({.model = *model,
           .loss = poisson_nll_loss,
           .train = *splits.train,
           .validation = splits.validation.get(),
           .metric = &pearson,
           .picture = &tracks});
    warn_for_other_ranks();
  });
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
  aracena::Options chosen = data_;
  chosen.scale = summarization_ == Summarization::kSum ? static_cast<double>(bin_size_) : 1;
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

// Classifies voxel neighbourhoods of a lidar scan, with k-fold cross-validation.

#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/data/voxels/example.hpp"
#include "lockstep/data/voxels/folds.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/models/small.hpp"
#include "lockstep/train/cli/class_names.hpp"
#include "lockstep/train/cli/imported.hpp"

using namespace lockstep;
namespace voxels = data::voxels;

namespace {

constexpr int64_t kExampleEpochs = 10;

struct Settings {
  voxels::Options data;
  std::optional<int64_t> ranks_per_fold;
  double dropout = 0.15;
};

void add_flags(Flags& flags, Settings& settings) {
  flags.group("Data");
  flags.files("--data", settings.data.file, "HDF5 file with X_train0, y_train0, X_test0 and so on");
  flags.list("--folds", settings.data.folds, {}, "all", "Like 0,2-4");
  flags.number("--ranks-per-fold", settings.ranks_per_fold, {1}, "Otherwise the ranks over the folds");
  flags.number("--val-fraction", settings.data.val_fraction, {0, 1}, "Hold out this part of the training data");
  flags.number("--max-train", settings.data.max_train, {1}, "Take a random subset of each fold's training data");
  flags.number("--max-test", settings.data.max_test, {1}, "And of its test data");
  flags.group("Model");
  flags.number("--classes", settings.data.classes, {1}, "Otherwise the highest label decides");
  flags.number("--dropout", settings.dropout, {0, 1}, "Before the last layer");
}

voxels::FoldFile open_file(App& app, voxels::Options options) {
  options.cache = app.cache();
  options.seed = app.options().seed;
  if (options.file.empty()) {
    const auto write = [](const auto& folder) { data::write_hdf5(folder / "voxels.h5", voxels::make_example()); };
    options.file = app.generate_example(write) / "voxels.h5";
    app.keep_brief(kExampleEpochs);
  }
  return voxels::FoldFile(options);
}

std::unique_ptr<nn::Module> make_model(App& app, const Shape& voxels, int64_t classes, double dropout = 0) {
  auto imported = load_imported(app);
  if (!imported) return std::make_unique<models::LidarCnn>(voxels[0], classes, dropout);
  require_fit(*imported, voxels, app.predicting() ? std::nullopt : std::optional(Shape{classes}));
  expect_raw_output(app, *imported, "logits");
  return imported;
}

void predict(App& app, const voxels::FoldFile& file) {
  if (file.folds().size() > 1)
    fail("weights belong to one fold; say which with --folds, as in --folds {}", file.folds()[0]);
  const auto samples = file.test_inputs(file.folds()[0]);
  const auto model = make_model(app, samples->input().shape, app.initial_length("fc2.bias").value_or(1));
  app.predict({*model, *samples});
}

}  // namespace

int main(int argc, char** argv) {
  App app("lidar_cnn",
          "Classifies 9 x 9 x 9 voxel neighbourhoods, training the folds of a cross-validation side by side.\n"
          "Given no data, it trains briefly on an example that it generates.",
          "mpirun -np 15 lidar_cnn --data lidar.h5 --ranks-per-fold 3 --out runs/lidar",
          {.batch_size = 100, .step = {.optimizer = OptimizerKind::kSgd}, .schedule = {optim::ScheduleKind::kPlateau}});
  Settings settings;
  add_flags(app.flags(), settings);
  ClassNames class_names(app);
  app.accept_archives({"--dropout"});

  return app.run(argc, argv, [&] {
    const voxels::FoldFile file = open_file(app, settings.data);
    if (app.predicting()) return predict(app, file);
    const int64_t classes = file.check();
    const Confusion confusion(classes);  // On the validation data too, if --monitor may want it.
    const auto run_fold = [&](int64_t number, const CrossValidation::Train& train) {
      const voxels::Fold fold = file.open(number);
      const auto model = make_model(app, fold.train->input().shape, classes, settings.dropout);
      const Tensor weights = Tensor::from(fold.class_weights, {classes}, app.world().device());
      const auto loss = [&](const Tensor& logits, const Tensor& labels) {
        return cross_entropy(logits, labels, weights);
      };
      train({.model = *model,
             .train = *fold.train,
             .validation = fold.validation.get(),
             .test = fold.test.get(),
             .heads = {{.loss = loss, .metric = app.options().monitor.empty() ? nullptr : &confusion}},
             .hits = class_hits});
    };
    app.cross_validate({file.folds(), classes, run_fold, settings.ranks_per_fold, /*returns_matrix=*/false,
                        class_names.choose_from(classes, settings.data.file)});
  });
}

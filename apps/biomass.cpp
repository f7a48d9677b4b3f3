// Regresses the parts of a forest's biomass, or other figures, from lidar plots, with DGCNN or O-CNN.

#include "lockstep/data/points/dataset.hpp"
#include "lockstep/data/points/example.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/layers/models/dgcnn.hpp"
#include "lockstep/layers/models/ocnn.hpp"
#include "lockstep/train/cli/imported.hpp"
#include "lockstep/train/metrics/regression.hpp"
#include "lockstep/train/report/pictures.hpp"

using namespace lockstep;
namespace points = data::points;

namespace {

constexpr int64_t kExampleEpochs = 10, kExamplePoints = 128, kExampleK = 8;

enum class Model { kDgcnn, kOcnn };

struct Settings {
  points::InventoryOptions files;
  int64_t points = 5120;
  std::optional<int64_t> workers;
  points::Split split = points::kTest;
  Model model = Model::kDgcnn;
  models::DgcnnOptions dgcnn;
  points::Augmentation augmentation;
  bool augments = true;

  int64_t outputs() const { return std::ssize(files.target_columns); }
};

void add_flags(Flags& flags, Settings& settings) {
  flags.group("Data");
  flags.path("--plots", settings.files.plots, "Folder of PLOT_train.las, PLOT_val.las and PLOT_test.las");
  flags.path("--labels", settings.files.labels, "Table of PlotID and the target columns");
  flags.texts("--target-columns", settings.files.target_columns, "LIST", "What to regress");
  flags.path("--height-dif", settings.files.height_dif, "Table of PlotID and abs_dif_z");
  flags.number("--allowable-height-dif", settings.files.allowable_height_dif, {},
               "Leave out plots over this, in metres");
  flags.number("--points", settings.points, {1, 1 << 20}, "How many to take of each plot");
  flags.number("--workers", settings.workers, {1, 1024}, "Threads that sample and build octrees; otherwise one a core");
  flags.choice("--split", settings.split, points::kSplitNames,
               "The plots to --predict; otherwise test, val or train, the first that has any");
  flags.group("Augmentation");
  flags.number("--jitter", settings.augmentation.jitter, {0, 1e3}, "The deviation of each point's noise, in metres");
  flags.number("--shift", settings.augmentation.shift, {0, 1e3}, "The most that a plot moves along an axis");
  flags.toggle("--no-rotation", settings.augmentation.turns, false, "Do not turn plots about z");
  flags.toggle("--no-augment", settings.augments, false, "None of the three");
  flags.group("Model");
  flags.choice("--model", settings.model, {"dgcnn", "ocnn"},
               "On the points, or on their octree; a .pt2 file is a PyTorch model");
  flags.number("--k", settings.dgcnn.k, {1}, "DGCNN's neighbours of a point");
  flags.number("--dropout", settings.dgcnn.dropout, {0, 1}, "In DGCNN's dense layers");
}

points::Inventory take_inventory(App& app, Settings& settings) {
  points::InventoryOptions files = settings.files;
  if (files.plots.empty() && files.labels.empty()) {
    const auto folder = app.generate_example([](const auto& to) { points::write_example(to); });
    files.plots = folder / "plots";
    files.labels = folder / "biomass.csv";
    app.keep_brief(kExampleEpochs);
    app.flags().unless_given("--points", settings.points, kExamplePoints);
    app.flags().unless_given("--k", settings.dgcnn.k, kExampleK);
  }
  if (app.predicting()) files.labels.clear();
  files.any_names = app.predicting();
  if (files.plots.empty() || (files.labels.empty() && !app.predicting())) {
    fail("give {}", app.predicting() ? "--plots" : "both --plots and --labels");
  }
  points::Inventory inventory = points::take_inventory(files);
  for (const std::string& note : inventory.notes) app.say(note);
  for (const points::Split split : {points::kTrain, points::kValidation, points::kTest}) {
    if (!inventory.plots[split].empty()) app.flags().unless_given("--split", settings.split, split);
  }
  if (const points::Split needed = app.predicting() ? settings.split : points::kTrain;
      inventory.plots[needed].empty()) {
    fail("{} has no usable plot that is named like PLOT_{}.las{}", files.plots, points::kSplitNames[needed],
         inventory.notes.empty() ? "" : fmt::format("; {}", list_some(inventory.notes, 3)));
  }
  for (const points::Split split : {points::kTrain, points::kValidation, points::kTest}) {
    if (!app.predicting() || split == settings.split || inventory.plots[split].empty()) continue;
    app.say(fmt::format("not predicted without --split {}: {}", points::kSplitNames[split],
                        counted(std::ssize(inventory.plots[split]), "plot")));
  }
  return inventory;
}

std::unique_ptr<models::Regressor> make_built_in(const Settings& settings) {
  if (settings.model == Model::kOcnn) return std::make_unique<models::Ocnn>(settings.outputs());
  if (settings.dgcnn.k > settings.points) fail("--k {} is more than --points {}", settings.dgcnn.k, settings.points);
  return std::make_unique<models::Dgcnn>(settings.outputs(), settings.dgcnn);
}

struct Learner {
  std::unique_ptr<nn::Module> model;
  Loss loss;
};

/// A PyTorch model has no place for the targets' scale, so it answers in their units. Its loss is still of z-scores.
Learner make_learner(App& app, const Settings& settings, const points::Inventory& inventory) {
  const Shape parts = {settings.outputs()};
  if (auto imported = load_imported(app)) {
    require_fit(*imported, {3, settings.points}, parts);
    if (app.predicting()) return {std::move(imported)};
    const Tensor scale = Tensor::from(inventory.deviations, parts, app.world().device());
    return {std::move(imported),
            [scale](const Tensor& x, const Tensor& y) { return summed_mse_loss(x / scale, y / scale); }};
  }
  auto model = make_built_in(settings);
  if (!app.predicting()) model->set_scale(inventory.means, inventory.deviations);
  const Loss loss = [&own = *model](const Tensor& output, const Tensor& target) { return own.loss(output, target); };
  return {std::move(model), loss};
}

/// Scores and shows each target, and their total if they are all biomass.
void train_with_scores(App& app, const std::vector<std::string>& columns, Task task) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), points::target_name);
  app.name_outputs("parts", names);
  const bool adds_up = std::ranges::equal(columns, names, std::not_equal_to()), is_one = names.size() == 1;
  const PartsAndTotal metric(names, "", adds_up || is_one), test_metric(names, "test_", adds_up || is_one);
  const Picture picture = adds_up && !is_one ? report::parts_picture(names, "Mg/ha") : report::columns_picture(columns);
  task.metric = &metric;
  task.test_metric = &test_metric;
  task.picture = &picture;
  app.train(task);
}

}  // namespace

int main(int argc, char** argv) {
  // The four plots of one rank are too few for BatchNorm, so the ranks share their statistics.
  App app("biomass",
          "Regresses the biomass of bark, branches, foliage and wood from lidar plots.\n"
          "Given no data, it trains briefly on an example that it generates.",
          "mpirun -np 4 biomass --plots plots --labels biomass.csv --model ocnn --out runs/forest",
          {.batch_size = 4,
           .step = {.optimizer = OptimizerKind::kAdamW, .parallel = {.sync_bn = true}},
           .schedule = {optim::ScheduleKind::kCosineRestarts}});
  Settings settings;
  add_flags(app.flags(), settings);
  app.accept_archives({"--k", "--dropout"});
  app.remember({"--model", "--points", "--k"});
  app.remember_of_outputs({"--target-columns"});

  return app.run(argc, argv, [&] {
    const points::Inventory inventory = take_inventory(app, settings);
    const auto [model, loss] = make_learner(app, settings, inventory);
    const auto open = [&](points::Split split, int64_t cache_bytes, bool for_training = false) {
      const auto depth = settings.model == Model::kOcnn ? std::optional(models::Ocnn::kDepth) : std::nullopt;
      const points::Options options{settings.points, depth, settings.workers.value_or(app.world().node().cores),
                                    cache_bytes,
                                    settings.augments ? settings.augmentation : points::Augmentation{0, false, 0}};
      const auto& plots = inventory.plots[split];
      return plots.empty() ? nullptr : points::open(plots, for_training, options);
    };
    if (app.predicting()) return app.predict({*model, *open(settings.split, 0)});

    const int64_t quarter = app.cache_bytes() / 4;
    const auto train = open(points::kTrain, 3 * quarter, /*for_training=*/true);
    const auto validation = open(points::kValidation, quarter), test = open(points::kTest, 0);
    const auto unaugmented = app.cross_validating() ? open(points::kTrain, quarter) : nullptr;
    train_with_scores(app, settings.files.target_columns,
                      {.model = *model,
                       .loss = loss,
                       .train = *train,
                       .validation = validation.get(),
                       .test = test.get(),
                       .unaugmented = unaugmented.get()});
  });
}

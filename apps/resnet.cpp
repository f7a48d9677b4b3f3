// Classifies images with a residual network: one of torchvision's, or one of the CIFAR nets.

#include "lockstep/layers/models/resnet.hpp"

#include <array>

#include "lockstep/train/cli/image_app.hpp"

using namespace lockstep;
namespace images = data::images;

namespace {

enum class Model { k18, k34, k50, k101, k152, k20, k56 };
constexpr std::array kDepths = {18, 34, 50, 101, 152, 20, 56};

/// How a family of nets is usually trained.
struct Regime {
  images::Recipe recipe;
  int64_t epochs;
  /// The global batch at which the rate is 0.1. It grows in proportion.
  double unit_batch;
  double weight_decay, warmup_epochs;
  std::vector<int64_t> milestones;
};

Regime regime_of(bool small_images) {
  if (small_images) return {images::kCifar, 200, 128, 4e-4, 0, {91, 136, 182}};
  return {images::kImageNet, 90, 256, 1e-4, 5, {30, 60, 80}};
}

void adopt(const Regime& regime, App& app) {
  const Flags& flags = app.flags();
  TrainOptions& options = app.options();
  const double rate = 0.1 * static_cast<double>(app.global_batch()) / regime.unit_batch;
  if (options.step.optimizer == OptimizerKind::kSgd) flags.unless_given("--lr", options.step.lr, rate);
  flags.unless_given("--epochs", options.epochs, regime.epochs);
  flags.unless_given("--weight-decay", options.step.weight_decay, regime.weight_decay);
  flags.unless_given("--warmup-epochs", options.schedule.warmup_epochs, regime.warmup_epochs);
  flags.unless_given("--milestones", options.schedule.milestones, regime.milestones);
}

/// It is trained as the nets for images of its size are.
void classify_with(importer::Model& model, ImageApp& app) {
  constexpr int64_t kLargestSmallSide = 64;
  const Shape& image = model.inputs()[0].shape;
  const Regime regime = regime_of(!image.empty() && image.back() > 0 && image.back() <= kLargestSmallSide);
  adopt(regime, app);
  app.classify(model, app.open_images_for(&model, {.recipe = regime.recipe}), Accuracy(5));
}

}  // namespace

int main(int argc, char** argv) {
  ImageApp app(
      "resnet",
      "Classifies images with a residual network. Unless they are given, the epochs, rate, weight decay,\n"
      "warm-up and milestones are those usual for the model, and not the defaults shown below.\n"
      "Given no data, it trains resnet20 briefly on an example that it generates.",
      "mpirun -np 8 resnet --model resnet50 --data imagenet.h5 --precision bf16 --out runs/imagenet",
      {.step = {.optimizer = OptimizerKind::kSgd, .momentum = 0.9}, .schedule = {optim::ScheduleKind::kMultiStep}});
  Model model = Model::k50;
  std::optional<int64_t> classes;
  double dropout = 0;
  std::vector<std::string> names(kDepths.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = "resnet" + std::to_string(kDepths[i]);
  app.flags().group("Model");
  app.flags().choice("--model", model, names, "20 and 56 are for 32 x 32 images; a .pt2 file is a PyTorch model");
  app.flags().number("--classes", classes, {1, 1 << 24}, "Otherwise --init decides, or else the data");
  app.flags().number("--dropout", dropout, {0, 0}, "These models have none");
  app.accept_archives({"--classes", "--dropout"});
  app.remember({"--model"});

  return app.run(argc, argv, [&] {
    if (const auto imported = load_imported(app)) return classify_with(*imported, app);
    if (!app.has_data()) app.flags().unless_given("--model", model, Model::k20);
    const auto plan = models::ResNet::Plan::of_depth(kDepths[static_cast<size_t>(model)]);
    const Regime regime = regime_of(plan.small_images);
    adopt(regime, app);
    if (!classes) classes = app.initial_length("fc.bias");
    const images::Splits splits = app.open_images({.recipe = regime.recipe, .classes = classes});
    models::ResNet net(plan, classes.value_or(std::max<int64_t>(splits.classes, 1)),
                       splits.validation->input().shape[0]);
    app.classify(net, splits, Accuracy(5));
  });
}

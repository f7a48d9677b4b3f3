#include "lockstep/train/cli/image_app.hpp"

#include <utility>

#include "lockstep/data/images/example.hpp"
#include "lockstep/data/images/formats.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/losses.hpp"
#include "lockstep/train/report/pictures.hpp"

namespace lockstep {

namespace images = data::images;

ImageApp::ImageApp(const std::string& name, const std::string& description, const std::string& example,
                   TrainOptions defaults)
    : App(name, description, example, std::move(defaults)) {
  flags().group("Data");
  flags().files("--data", path_, "A folder of IDX, CIFAR or image files, or HDF5 files");
  flags().number("--white-level", white_level_, {1e-9, 1e18},
                 "The value that becomes 1; otherwise by the images' type and range");
  flags().number("--workers", workers_, {1, 1024}, "Threads that decode and augment; otherwise one a core");
  class_names_.emplace(*this);
  remember({"--white-level"});
}

images::Splits ImageApp::open_images(images::Options wanted) {
  wanted.path = has_data() ? path_ : find_example(wanted.recipe);
  wanted.workers = workers_.value_or(world().node().cores);
  wanted.cache = cache();
  if (white_level_) wanted.white_level = white_level_;
  wanted.validation_only = predicting();
  wanted.labelled = wanted.labelled && !predicting();
  images::Splits splits = images::open(wanted);
  for (const auto& [type, white] : splits.whites) remember_white(type, white);
  if (cross_validating() &&
      std::exchange(wanted.recipe.augmentation, images::Augmentation::kNone) != images::Augmentation::kNone)
    splits.unaugmented = images::open(wanted).train;
  return splits;
}

images::Splits ImageApp::open_images_for(const importer::Model* model, images::Options wanted) {
  if (model == nullptr) return open_images(wanted);
  images::Recipe& recipe = wanted.recipe;
  if (const Shape& image = model->inputs()[0].shape; image.size() == 3) {
    const int64_t side = image[1] > 0 ? image[1] : recipe.side;
    recipe.shorter_side = recipe.shorter_side * side / recipe.side;
    recipe.side = side;
    if (image[0] > 0) recipe.channels = image[0];
  }
  if (wanted.labelled) {
    wanted.classes = classes_of(*model);
    expect_raw_output(*this, *model, "logits");
  }
  images::Splits splits = open_images(wanted);
  const Shape shape = splits.validation->input().shape;
  require_fit(*model, shape, wanted.labelled ? std::nullopt : std::optional(shape));
  return splits;
}

void ImageApp::remember_white(const std::string& type, float white) {
  const std::string key = "lockstep.white." + type, now = fmt::format("{}", white), &init = options().init;
  options().metadata[key] = now;
  if (init.empty()) return;
  const Metadata notes = load_metadata(init);
  if (notes.contains(key) && notes.at(key) != now) {
    cache()->warn(
        fmt::format("{0} values are divided by {1} here, but by {2} when {3} was trained; if they are on the same "
                    "scale, give --white-level {2}",
                    type, now, notes.at(key), init));
  } else if (!notes.contains("lockstep.model") && white != 255) {
    cache()->warn(
        fmt::format("{} values are divided by {} here, and {} does not say how its own were; if it is from the first "
                    "release of Lockstep, which divided all arrays by 255, give --white-level 255",
                    type, now, init));
  }
}

void ImageApp::classify(nn::Module& model, const images::Splits& images, const Accuracy& accuracy) {
  if (predicting()) return predict({model, *images.validation});
  const std::vector<std::string> names = class_names_->choose(images.classes, images.class_names);
  const auto loss = [](const Tensor& logits, const Tensor& labels) { return cross_entropy(logits, labels); };
  const Picture confusion = report::confusion_picture(images.classes, names);
  train({.model = model,
         .loss = loss,
         .train = *images.train,
         .validation = images.validation.get(),
         .metric = &accuracy,
         .picture = &confusion,
         .hits = class_hits,
         .unaugmented = images.unaugmented.get()});
}

std::string ImageApp::find_example(const images::Recipe& recipe) {
  constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";
  if (recipe.channels == 1 && images::is_idx_folder(kFashionMnist)) {
    say(fmt::format("no data was given, so this run uses Fashion-MNIST, in {}", kFashionMnist));
    keep_brief(1);
    return kFashionMnist;
  }
  keep_brief(recipe.channels == 1 ? 10 : 3);
  return generate_example([&](const std::filesystem::path& folder) {
    if (recipe.channels == 1) return images::write_idx_example(folder);
    if (recipe.side == images::kCifar.side) return images::write_cifar_example(folder);
    images::write_photo_example(folder);
  });
}

}  // namespace lockstep

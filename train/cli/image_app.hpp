#pragma once

#include "lockstep/data/images/dataset.hpp"
#include "lockstep/train/cli/class_names.hpp"
#include "lockstep/train/cli/imported.hpp"

namespace lockstep {

/// An app that reads images. It adds --data, --white-level, --workers and --class-names.
class ImageApp : public App {
 public:
  ImageApp(const std::string& name, const std::string& description, const std::string& example,
           TrainOptions defaults = {});

  // These are for `body`.

  bool has_data() const { return !path_.empty(); }
  /// Fills in the path, the workers and the cache. Without --data, it keeps the run brief, and takes Debian's
  /// Fashion-MNIST for a recipe in grey if that is installed, or else generates an example that suits the recipe.
  data::images::Splits open_images(data::images::Options wanted);
  /// The same, with the channels, the size and the classes of a PyTorch model, unless that is null. Throws if the
  /// images do not fit it. Without labels, it must give images like those that it takes.
  data::images::Splits open_images_for(const importer::Model* model, data::images::Options wanted);
  /// Trains by cross-entropy, or with --predict writes the validation images' logits.
  void classify(nn::Module& model, const data::images::Splits& images, const Accuracy& accuracy);

 private:
  std::string find_example(const data::images::Recipe& recipe);
  /// Stores with the weights what a type of values is divided by, and warns if that was otherwise for --init.
  void remember_white(const std::string& type, float white);

  std::string path_;
  std::optional<int64_t> workers_;
  std::optional<double> white_level_;
  std::optional<ClassNames> class_names_;
};

}  // namespace lockstep

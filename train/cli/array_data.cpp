#include "lockstep/train/cli/array_data.hpp"

#include <algorithm>

#include "lockstep/data/datasets/augment.hpp"
#include "lockstep/data/datasets/overlap.hpp"
#include "lockstep/data/datasets/views.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/imported.hpp"

namespace lockstep {
namespace {

using data::Split;
using importer::Port;
using Want = Supervision::Target;

// What the weights keep, for prediction: the name of each input's dataset, and the crop.
constexpr std::string_view kDatasetKey = "lockstep.dataset.";
constexpr const char* kCropKey = "lockstep.crop";

std::vector<Want> wants_of(const std::vector<Port>& ports) {
  std::vector<Want> wants;
  wants.reserve(ports.size());
  for (const Port& port : ports) wants.push_back({port});
  return wants;
}

/// From the words of --input or --target, whose files it makes absolute. Without NAME=, they go by their order.
std::vector<data::WantedArray> assign(std::vector<std::string>& words, const std::string& option,
                                      const std::vector<Want>& wants) {
  std::vector<data::WantedArray> wanted;
  std::vector<std::string> names;
  for (const Want& want : wants) {
    wanted.push_back({.name = want.port.name, .option = option, .takes_the_rest = wants.size() == 1});
    names.push_back(want.port.name);
  }
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string name = words[i].substr(0, equals);
    const bool is_named = equals != std::string::npos && name.find_first_of("/.") == std::string::npos;
    const size_t index = is_named ? std::ranges::find(names, name) - names.begin() : i;
    if (index >= names.size() || (!is_named && words.size() != names.size())) {
      fail("--{} {}: write NAME=DATASET, with one of the model's names: {}", option, words[i], list_some(names, 20));
    }
    if (!wanted[index].dataset.empty()) fail("--{} gives {} twice", option, names[index]);
    wanted[index].dataset = data::absolute_dataset(words[i].substr(is_named ? equals + 1 : 0));
    words[i] = names[index] + "=" + wanted[index].dataset;
  }
  return wanted;
}

/// The shape that samples may have, if a crop is to make `wanted` of them.
Shape before_crop(Shape wanted, const Dims& crop, int spatial_axes) {
  if (crop.empty() || spatial_axes < 1 || wanted.size() < spatial_axes) return wanted;
  const int first = wanted.size() - spatial_axes;
  if (!fits(crop.size() == 1 ? Dims::filled(spatial_axes, crop[0]) : crop, wanted.slice(first, wanted.size())))
    return wanted;
  std::fill(wanted.begin() + first, wanted.end(), Port::kAnySize);
  return wanted;
}

[[noreturn]] void fail_to_fit(const data::SampleArray& array, const Port& port, bool is_input) {
  const Shape& shape = array.sample_shape();
  const char* hint = std::ranges::is_permutation(shape, port.shape) ? "; their axes are in another order"
                     : fitted(Shape{array.size()}.joined(shape).slice(0, shape.size()), port.shape)
                         ? "; if the samples are on the last axis, give --sample-axis -1"
                         : "";
  fail("the samples of {} have shape {}, but the {} {} has shape {}{}", array.description(), shape.str(),
       is_input ? "model's input" : "loss's target for", port.name, describe_shape(port.shape), hint);
}

/// What stored values must be, for the model to convert them without loss. Nothing if all of their type will do.
std::optional<data::ValueRange> lossless_range(const data::SampleArray& array, const Port& port) {
  constexpr double kExactInFloat = (1 << 24) - 1;
  const DType from = array.dtype(), to = port.dtype;
  if (is_floating(to) || (!is_floating(from) && common_type(from, to) == to)) return std::nullopt;
  const double most = to == DType::kBool    ? 1
                      : to == DType::kUInt8 ? 255
                      : is_floating(from)   ? kExactInFloat
                                            : INT32_MAX;
  const double least = size_of(to) == 1 ? 0 : -most;
  return {{least, most, true,
           fmt::format("but {} is {}, so it needs whole numbers from {:.0f} to {:.0f}", port.name, name_of(to), least,
                       most)}};
}

void require_fit_after_crop(const data::Dataset& samples, const std::vector<Want>& wants) {
  const std::vector<data::Field> fields = samples.fields().all();
  for (size_t i = 0; i < wants.size(); ++i) {
    if (fits(fields[i].shape, wants[i].port.shape)) continue;
    fail("after the crop, samples of {} have shape {}, but should have {}", fields[i].name, fields[i].shape.str(),
         describe_shape(wants[i].port.shape));
  }
}

std::string describe_arrays(const data::FoundArrays& arrays, const std::vector<Want>& wants) {
  std::vector<std::string> each;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const auto& [file, name] = arrays[i].parts[0];
    each.push_back(fmt::format("{} from {}{}{}{}", wants[i].port.name, file.filename().string(),
                               name.empty() ? "" : ":", name, arrays[i].parts.size() > 1 ? " and others" : ""));
  }
  return list_some(each, each.size());
}

}  // namespace

ArrayData::ArrayData(App& app) : app_(app) {
  Flags& flags = app.flags();
  flags.group("Data");
  flags.files("--data", data_, "HDF5 files, or a folder of .npy files, with train, and perhaps val and test");
  flags.texts("--input", inputs_, "NAME=DATASET", "Another dataset for an input: a path, FILE.h5:PATH or FILE.npy");
  flags.texts("--target", targets_, "NAME=DATASET", "Likewise. With only one, NAME= may be left out");
  flags.files("--val-data", val_data_, "Validation data in other files");
  flags.number("--val-fraction", val_fraction_, {0, 1}, "Or hold out this part of the training data");
  flags.files("--test-data", test_data_, "Test data in other files");
  flags.number("--sample-axis", sample_axis_, {-kMaxRank, kMaxRank - 1}, "The arrays' axis of samples; -1 is the last");
  flags.texts("--augment", augment_, "LIST", "Some of flip, rot90 and crop=SIZE");
  flags.text("--split", split_, "The group to --predict; otherwise test, val or train, the first that there is");
  app.remember({"--sample-axis"});
}

std::shared_ptr<data::Dataset> ArrayData::open_split(const data::FoundArrays& arrays, const Wants& wants, size_t inputs,
                                                     const Dims& crop) const {
  if (arrays.empty()) return nullptr;
  int spatial_axes = 0;
  for (size_t i = 0; i < inputs; ++i) spatial_axes = std::max(spatial_axes, wants[i].port.shape.size() - 1);
  std::array<std::vector<data::Hdf5Field>, 2> fields;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const auto& [port, range, masked] = wants[i];
    data::Hdf5Field field{port.name, arrays[i].samples(sample_axis_), masked};
    field.samples.keeps_type = true;
    const data::SampleArray array(field.samples);
    field.shape = fitted(array.sample_shape(), before_crop(port.shape, crop, spatial_axes));
    if (!field.shape) fail_to_fit(array, port, i < inputs);
    // Small types cross to a GPU as they are, and are widened there.
    field.as_float32 = is_floating(port.dtype) && (i >= inputs || size_of(array.dtype()) > 2);
    field.range = range ? range : lossless_range(array, port);
    fields[i < inputs ? 0 : 1].push_back(std::move(field));
  }
  return data::hdf5_fields(fields[0], fields[1], app_.cache());
}

void ArrayData::hold_out(Splits& splits) const {
  if (val_fraction_ > 0 && splits.validation) fail("there is validation data already, so leave out --val-fraction");
  if (val_fraction_ > 0) splits.validation = data::hold_out(splits.train, val_fraction_, app_.options().seed);
  if (!splits.validation && !app_.cross_validating())
    app_.say("there is no validation data; --val-fraction would hold some out");
}

ArrayData::Splits ArrayData::open(const importer::Model& model, Supervision& supervision) {
  const data::AugmentOptions augment = data::AugmentOptions::parse(augment_);
  Wants wants = wants_of(model.inputs());
  const size_t inputs = wants.size();
  std::vector<data::WantedArray> wanted = assign(inputs_, "input", wants);
  std::ranges::move(assign(targets_, "target", supervision.targets()), std::back_inserter(wanted));
  const data::FoundArrays train = data::find_arrays(data_, Split::kTrain, wanted);
  for (size_t i = inputs; i < train.size(); ++i) {
    const Shape samples = data::SampleArray(train[i].samples(sample_axis_)).sample_shape();
    supervision.adapt(i - inputs, samples, !augment.crop.empty());
    wants.push_back(supervision.targets()[i - inputs]);
  }
  app_.say("reading " + describe_arrays(train, wants));

  Splits splits{open_split(train, wants, inputs, augment.crop)};
  for (const Split split : {Split::kValidation, Split::kTest}) {
    const bool is_test = split == Split::kTest;
    const data::FoundArrays held = data::find_held_out(data_, is_test ? test_data_ : val_data_, split, wanted, train);
    (is_test ? splits.test : splits.validation) = open_split(held, wants, inputs, augment.crop);
    if (held.empty() || inputs > 1) continue;
    data::warn_of_overlap(*open_split({train[0]}, wants, 1, augment.crop),
                          *open_split({held[0]}, wants, 1, augment.crop), *app_.cache());
  }
  hold_out(splits);
  splits.unaugmented = splits.train;
  splits.train = data::augmented(splits.train, augment);
  require_fit_after_crop(*splits.train, wants);
  for (auto* held : {&splits.validation, &splits.test, &splits.unaugmented}) {
    if (*held) *held = data::centre_cropped(*held, augment.crop);
  }

  TrainOptions& options = app_.options();
  options.identity["--augment"] = list_some(augment_);
  for (size_t i = 0; i < inputs; ++i) options.metadata[std::string(kDatasetKey) + wants[i].port.name] = train[i].name;
  for (const std::string& word : augment_) {
    if (word.starts_with("crop")) options.metadata[kCropKey] = word;
  }
  return splits;
}

std::shared_ptr<data::Dataset> ArrayData::open_inputs(const importer::Model& model) {
  const std::string& init = app_.options().init;
  Metadata trained = init.empty() ? Metadata() : load_metadata(init);
  const Wants wants = wants_of(model.inputs());
  std::vector<data::WantedArray> wanted = assign(inputs_, "input", wants);
  for (data::WantedArray& each : wanted) each.hint = trained[std::string(kDatasetKey) + each.name];
  data::FoundArrays arrays;
  for (const auto& [name, split] :
       {std::pair{"test", Split::kTest}, {"val", Split::kValidation}, {"train", Split::kTrain}}) {
    if (arrays.empty() && (split_.empty() || split_ == name)) arrays = data::find_arrays(data_, split, wanted);
  }
  if (arrays.empty()) fail("--split must be test, val or train, and a group that the data has, not '{}'", split_);
  app_.say("reading " + describe_arrays(arrays, wants));

  const bool was_cropped = trained.contains(kCropKey);
  const Dims crop = was_cropped ? data::AugmentOptions::parse(std::array{trained[kCropKey]}).crop : Dims();
  std::shared_ptr<data::Dataset> samples = open_split(arrays, wants, wants.size(), crop);
  const auto fits_whole = [](const data::Field& field, const Want& want) { return fits(field.shape, want.port.shape); };
  if (std::ranges::equal(samples->fields().inputs, wants, fits_whole)) return samples;
  app_.cache()->warn(fmt::format(
      "the model takes only what {} leaves, so the predictions are for the middle of each sample", trained[kCropKey]));
  samples = data::centre_cropped(samples, crop);
  require_fit_after_crop(*samples, wants);
  return samples;
}

}  // namespace lockstep

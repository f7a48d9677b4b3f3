#include "lockstep/train/cli/imported.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>

#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {

using importer::Port;

std::string describe_ports(const std::vector<Port>& ports) {
  std::vector<std::string> each;
  each.reserve(ports.size());
  for (const Port& port : ports) each.push_back(port.name + " " + describe_shape(port.shape));
  return list_some(each);
}

std::unique_ptr<importer::Model> load_imported(App& app, bool with_its_loss) {
  const ArchiveChoice& archive = app.archive();
  if (!archive.is_chosen()) return nullptr;
  const bool trains = !app.predicting();
  const importer::Options options{trains, trains && with_its_loss, app.world().size(), trains && archive.recomputes()};
  auto model = std::make_unique<importer::Model>(archive.file(), options);
  for (const std::string& warning : model->warnings()) app.cache()->warn(warning);
  return model;
}

void require_fit(const importer::Model& model, const Shape& input, const std::optional<Shape>& output) {
  if (model.inputs().size() != 1 || !fits(input, model.inputs()[0].shape)) {
    fail("the data has samples of shape {}, but the model takes {}", input.str(), describe_ports(model.inputs()));
  }
  if (!is_floating(model.inputs()[0].dtype)) {
    fail("the data has samples of float32, but the model takes {}", name_of(model.inputs()[0].dtype));
  }
  if (output && (model.outputs().size() != 1 || !fits(*output, model.outputs()[0].shape))) {
    fail("the data needs one output of shape {} for each sample, but the model gives {}", output->str(),
         describe_ports(model.outputs()));
  }
}

void expect_raw_output(App& app, const importer::Model& model, std::string_view wanted) {
  const std::string& activation = model.outputs()[0].activation;
  if (activation.empty()) return;
  app.cache()->warn(fmt::format(
      "this app takes the model's output for {}, but it has been through a {}; export the model without that", wanted,
      activation));
}

int64_t classes_of(const importer::Model& model) {
  const std::vector<Port>& outputs = model.outputs();
  if (outputs.size() != 1 || outputs[0].shape.size() != 1 || outputs[0].shape[0] < 1) {
    fail("a classifier needs one output, of shape (classes) for each sample, but the model gives {}",
         describe_ports(outputs));
  }
  return outputs[0].shape[0];
}

bool fits(const Shape& shape, const Shape& wanted) {
  return std::ranges::equal(shape, wanted, [](int64_t a, int64_t b) { return a == b || b == Port::kAnySize; });
}

std::optional<Shape> fitted(const Shape& shape, const Shape& wanted) {
  if (fits(shape, wanted)) return shape;
  const auto is_long = [](int64_t size) { return size != 1; };
  if (std::ranges::count_if(shape, is_long) != std::ranges::count_if(wanted, is_long)) return std::nullopt;
  Shape result = wanted;
  const int64_t* next = shape.begin();
  for (int64_t& size : result) {
    if (!is_long(size)) continue;
    next = std::find_if(next, shape.end(), is_long);
    size = *next++;
  }
  return fits(result, wanted) ? std::optional(result) : std::nullopt;
}

std::string describe_shape(const Shape& shape) {
  return boost::replace_all_copy(shape.str(), std::to_string(Port::kAnySize), "any");
}

}  // namespace lockstep

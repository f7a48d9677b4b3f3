#include "lockstep/train/loop/predict.hpp"

#include <cstring>

#include "lockstep/data/datasets/views.hpp"
#include "lockstep/data/hdf5/array.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/safetensors.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/step/source.hpp"
#include "lockstep/train/task/output_names.hpp"

namespace lockstep {
namespace {

/// Each sample's place in the global batch, and then its row.
std::string pack(const Tensor& output, const std::vector<int32_t>& places) {
  if (output.dim() == 0 || output.size(0) != std::ssize(places)) {
    fail("an output of shape {} does not have a row for each of {}", output.shape().str(),
         counted(std::ssize(places), "sample"));
  }
  const std::vector<float> values = output.to_vector();
  std::string bytes;
  for (size_t row = 0; row < places.size(); ++row) {
    const size_t width = values.size() / places.size();
    bytes.append(reinterpret_cast<const char*>(&places[row]), sizeof(int32_t));
    bytes.append(reinterpret_cast<const char*>(values.data() + row * width), width * sizeof(float));
  }
  return bytes;
}

/// A whole global batch, from what the ranks have packed. The rows of samples that were left out stay NaN.
Tensor unpack(const std::vector<std::string>& parts, int64_t samples, const Shape& row_shape) {
  Tensor rows = Tensor::full(Shape{samples}.joined(row_shape), kernels::kNaN);
  const size_t row_bytes = row_shape.product() * sizeof(float);
  for (const std::string& part : parts) {
    if (part.size() % (sizeof(int32_t) + row_bytes) != 0) fail("the ranks' outputs differ in shape");
    for (size_t at = 0; at < part.size(); at += sizeof(int32_t) + row_bytes) {
      int32_t place = 0;
      std::memcpy(&place, &part[at], sizeof place);
      std::memcpy(rows.data<char>() + place * row_bytes, &part[at + sizeof place], row_bytes);
    }
  }
  return rows;
}

std::string dataset_name(const Tensors& outputs, size_t index) {
  if (outputs.size() == 1) return "predictions";
  const std::string& name = outputs.name(index);
  for (size_t other = 0; other < index; ++other) {
    if (!name.empty() && outputs.name(other) == name) fail("the model has two outputs named {}", name);
  }
  return "predictions/" + (name.empty() ? std::to_string(index) : name);
}

}  // namespace

void predict_batches(const Prediction& job, Group& group, const TrainOptions& options,
                     const std::function<void(const Tensors&)>& take) {
  if (!options.init.empty()) load_state(job.model.state_dict(), load_safetensors(options.init), options.init);
  job.model.to(group.device());
  group.broadcast(job.model.state_dict());
  job.model.eval();
  const NoGrad no_grad;
  const Autocast autocast(options.step.precision, {}, options.step.tf32_convolutions);

  Console console(group.rank() == 0 && !options.quiet);
  const auto inputs = data::without_targets({std::shared_ptr<void>(), &job.samples});
  Source source(*inputs, options.evaluation_plan(group.size()), group, "prediction");
  for (int64_t i = 0; i < source.steps_per_epoch(); ++i) {
    const data::Step step = source.step(i);  // It has one pass, if only of no samples.
    const BatchScope scope(step.passes[0].context);
    const Tensors outputs = job.model(step.passes[0].inputs());
    Tensors gathered;
    for (size_t index = 0; index < outputs.size(); ++index) {
      Tensor output = cast(outputs[index], DType::kFloat32);
      if (job.transform) output = job.transform(output);
      const auto parts =
          group.transport().gather_on_first(pack(output, step.passes[0].places()), "the gathering of predictions");
      if (group.rank() > 0) continue;
      const int64_t samples = step.samples + std::ssize(step.non_finite);
      gathered.add({outputs.name(index), unpack(parts, samples, output.shape().slice(1, output.dim()))});
    }
    if (group.rank() == 0) take(gathered);
    console.progress("predicting", i + 1, source.steps_per_epoch(), kernels::kNaN);
  }
  source.report(console, /*tolerated=*/1);  // Their rows of NaN cannot be taken for answers.
}

void predict(const Prediction& job, const std::filesystem::path& file, Group& group, const TrainOptions& options) {
  const OutputNames names = options.init.empty() ? OutputNames() : output_names_in(load_metadata(options.init));
  std::optional<data::Hdf5Writer> writer;
  if (group.rank() == 0) writer.emplace(file);
  predict_batches(job, group, options, [&](const Tensors& outputs) {
    for (size_t index = 0; index < outputs.size(); ++index)
      writer->append(dataset_name(outputs, index), outputs[index]);
  });
  if (!writer) return;
  job.samples.identify(data::index_range(0, job.samples.size()), *writer);
  for (const auto& [kind, list] : names) writer->write(kind, list);
  writer->finish();
  Console(!options.quiet)
      .line(fmt::format("the predictions for {} are in {}", counted(job.samples.size(), "sample"), file.string()));
}

}  // namespace lockstep

#include "lockstep/importer/archive/archive.hpp"

#include "lockstep/importer/archive/graph_reader.hpp"
#include "lockstep/importer/archive/leaf_names.hpp"
#include "lockstep/importer/archive/stored_tensors.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using nlohmann::json;

constexpr int kSchema = 8;

Sizes sizes_of_inputs(const json& module) {
  Sizes sizes;
  for (const json& spec : module.at("signature").at("input_specs")) {
    if (!spec.contains("user_input") || !spec.front().at("arg").contains("as_tensor")) continue;
    sizes.add_input(module.at("graph").at("tensor_values").at(spec.front().at("arg").at("as_tensor").at("name")));
  }
  return sizes;
}

/// Reads one program: its tensors, then its inputs, nodes and outputs.
class ProgramReader {
 public:
  ProgramReader(Zip& zip, const std::string& name, const json& module, Problems& problems)
      : zip_(zip),
        name_(name),
        specs_(module.at("signature")),
        signature_(module.at("module_call_graph").at(0).at("signature")),
        problems_(problems),
        sizes_(sizes_of_inputs(module)),
        graph_(program_, sizes_, problems, module.at("graph"), name == "loss" ? "the loss" : "the model's forward") {}

  Program read(const std::vector<Program::State>& known) {
    read_inputs(read_state(known));
    graph_.read_nodes();
    read_outputs();
    return std::move(program_);
  }

 private:
  using State = std::map<std::string, Program::State>;

  State read_state(const std::vector<Program::State>& known) {
    StoredTensors weights(zip_, "weights", name_);
    State state;
    for (const Program::State& each : known) state[each.name] = each;
    for (const std::string& name : weights.names()) {
      if (state.contains(name)) continue;
      const Tensor tensor = weights.read(name);
      if (weights.is_parameter(name) && weights.is_trained(name)) tensor.set_requires_grad();
      Program::State& entry = state[name];
      entry.name = name;
      entry.tensor = tensor;
      entry.is_parameter = weights.is_parameter(name);
    }
    return state;
  }

  Id define_stored(const json& spec, const std::string& name, const Tensor& tensor) {
    const Id id = graph_.define(spec.at("arg").at("name"));
    if (program_.values[id].shape != tensor.shape()) {
      fail("{} has shape {}, but the program {} needs {}", name, tensor.shape().str(), name_,
           program_.values[id].shape.str());
    }
    return id;
  }

  void read_inputs(State state) {
    StoredTensors constants(zip_, "constants", name_);
    const std::vector<std::string> names = input_names(signature_);
    size_t next_name = 0;
    for (const json& entry : specs_.at("input_specs")) {
      const std::string kind = entry.begin().key();
      const json& spec = entry.front();
      if (kind == "constant_input") {
        ++next_name;
      } else if (kind == "user_input" && spec.at("arg").contains("as_tensor")) {
        program_.inputs.push_back({names.at(next_name++), graph_.define(spec.at("arg").at("as_tensor").at("name"))});
      } else if (kind == "parameter" || (kind == "buffer" && spec.at("persistent"))) {
        const std::string name = spec.at(kind + "_name");
        program_.state.push_back(state.at(name));
        program_.state.back().id = define_stored(spec, name, state.at(name).tensor);
        state.erase(name);
      } else if (kind == "buffer" || kind == "tensor_constant") {
        const std::string name = spec.at(kind + "_name");
        const Tensor tensor = constants.read(name);
        program_.constants.emplace_back(define_stored(spec, name, tensor), tensor);
      } else {
        fail("an input of the program {} is no tensor; pass only tensors, and fixed numbers", name_);
      }
    }
    for (auto& [name, unused] : state) {
      unused.id = program_.add_value();
      program_.state.push_back(unused);
    }
    for (const Program::Named& input : program_.inputs) {
      const Meta& meta = program_.values[input.id];
      if (meta.sizes[0] == Size::kBatch) program_.example_batch = std::max<int64_t>(meta.shape[0], 1);
    }
  }

  void read_outputs() {
    const std::vector<std::string> names = output_names(signature_);
    size_t next_name = 0;
    for (const json& entry : specs_.at("output_specs")) {
      if (!entry.contains("user_output")) {
        problems_.add("the graph has been decomposed",
                      "save it as torch.export.export gives it, without run_decompositions");
        continue;
      }
      const std::string& name = names.at(next_name++);
      const json& output = entry.front().at("arg");
      if (output.contains("as_tensor"))
        program_.outputs.push_back({name, references_in(graph_.read_value(output)).at(0)});
    }
    if (program_.outputs.empty()) fail("the program {} gives no tensor", name_);
  }

  Zip& zip_;
  const std::string& name_;
  const json &specs_, &signature_;
  Problems& problems_;
  Program program_;
  Sizes sizes_;
  GraphReader graph_;
};

}  // namespace

Archive::Archive(const std::filesystem::path& path) : zip_(path) {
  if (zip_.has("data.pkl")) {
    fail(
        "it was written by torch.save or torch.jit.save, and holds no graph that can be read; write it with "
        "lockstep.export or torch.export.save");
  }
  if (!zip_.has("archive_format") || zip_.text("archive_format") != "pt2") {
    fail("it is not an archive of torch.export from PyTorch 2.9 or later; write it with lockstep.export");
  }
  if (zip_.has("byteorder") && zip_.text("byteorder") != "little") fail("it was written on a big-endian machine");
  for (const std::filesystem::path name : zip_.names()) {
    if (name.parent_path() == "models" && name.extension() == ".json") programs_.push_back(name.stem());
  }
}

Program Archive::read(const std::string& name, Problems& problems, const std::vector<Program::State>& known) {
  try {
    const json exported = zip_.json("models/" + name + ".json");
    if (const int schema = exported.at("schema_version").at("major"); schema != kSchema) {
      fail("its graphs have format {}, and Lockstep reads format {}, as PyTorch 2.9 to 2.16 write it", schema, kSchema);
    }
    return ProgramReader(zip_, name, exported.at("graph_module"), problems).read(known);
  } catch (const json::exception& error) {
    fail("the program {} is damaged: {}", name, error.what());
  } catch (const std::out_of_range&) {
    fail("the program {} is damaged: its parts do not match each other", name);
  }
}

}  // namespace lockstep::importer

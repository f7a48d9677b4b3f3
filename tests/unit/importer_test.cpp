// tests/golden/make_archives.py describes the archives. tests/apps/imported_test.cpp holds training to PyTorch's.

#include <fstream>

#include "lockstep/engine/files.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/importer/model.hpp"
#include "lockstep/kernels/error.hpp"

#include "support/archive_edits.hpp"
#include "support/support.hpp"

namespace lockstep {
namespace {

using importer::Model;
using nlohmann::json;
using test::fails_with;

std::filesystem::path archive(const std::string& name) {
  return test::program_folder() / "golden/archives" / (name + ".pt2");
}

testing::AssertionResult is_refused(const std::filesystem::path& path, const std::vector<std::string>& pieces,
                                    const importer::Options& options = {}) {
  return fails_with([&] { const Model model(path, options); }, pieces);
}

/// The classifier, with one of its files edited.
struct Edited {
  Edited(const std::string& name, const std::function<void(json&)>& edit) {
    test::edit_archive(archive("classifier"), path, name, edit);
  }
  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "edited.pt2";
};

constexpr const char *kGraph = "models/train.json", *kWeights = "data/weights/train_weights_config.json";

json& nodes_of(json& program) { return program["graph_module"]["graph"]["nodes"]; }

std::vector<float> gradients(Model& model, Device device) {
  model.to(device);
  manual_seed(3);
  sum(tanh(model(random_normal({5, 2, 6, 6}).to(device)))).backward();
  std::vector<float> all;
  for (const auto& [name, tensor] : model.state_dict()) {
    if (tensor.requires_grad()) std::ranges::copy(tensor.grad().to_vector(), std::back_inserter(all));
  }
  return all;
}

TEST(Importer, RefusesWithEveryReasonAndItsLayer) {
  EXPECT_TRUE(
      is_refused(archive("unsupported"), {"fft_rfft is not supported (in spectrum)", "special_bessel_j0", "ripple"}));
  EXPECT_TRUE(is_refused(archive("evaluation"), {"evaluation mode", "model.train()"}));
  EXPECT_TRUE(is_refused(archive("static"), {"input was exported for a batch of one fixed size", "Dim.DYNAMIC"}));
  EXPECT_TRUE(is_refused(archive("dropout"), {"bernoulli draws random numbers", "lockstep.export"}));
  EXPECT_TRUE(is_refused(archive("mixing"), {"matmul mixes the samples", "(in the loss)", "one rank"}, {.ranks = 2}));
  EXPECT_TRUE(Model(archive("mixing")).has_loss());
  EXPECT_EQ(Model(archive("evaluation"), {.training = false}).outputs()[0].shape, Shape{3});
}

TEST(Importer, IgnoresNoArgument) {
  const Edited unknown(kGraph, [](json& program) {
    nodes_of(program)[0]["inputs"].push_back({{"name", "tilt"}, {"arg", {{"as_int", 1}}}});
  });
  EXPECT_TRUE(is_refused(unknown.path, {"the argument tilt of conv2d is not supported"}));
  const Edited other_result(kGraph, [](json& program) {
    nodes_of(program)[0]["inputs"].push_back({{"name", "stride"}, {"arg", {{"as_ints", {2, 2}}}}});
  });
  EXPECT_TRUE(is_refused(other_result.path, {"conv2d cannot run", "where PyTorch's had"}));
}

TEST(Importer, KeepsTiesAndNamesWhatGetsNoGradient) {
  const StateDict tied = Model(archive("classifier")).state_dict();
  EXPECT_TRUE(tied.at("again.weight").is_same(tied.at("mix.weight")));
  const Model model(archive("two_heads"));
  ASSERT_EQ(model.warnings().size(), 1);
  EXPECT_TRUE(test::contains(model.warnings()[0], {"no gradient", "unused"}));
  EXPECT_FALSE(model.state_dict().at("unused").requires_grad());
  EXPECT_FALSE(model.state_dict().at("fixed.weight").requires_grad());
}

TEST(Importer, TakesNoNoticeOfTheDeviceOfTheExport) {
  const Edited from_gpu(kGraph, [](json& program) {
    for (json& meta : program["graph_module"]["graph"]["tensor_values"])
      meta["device"] = {{"type", "cuda"}, {"index", 0}};
    nodes_of(program)[0]["inputs"].push_back(
        {{"name", "device"}, {"arg", {{"as_device", {{"type", "cuda"}, {"index", 0}}}}}});
  });
  Model edited(from_gpu.path), original(archive("classifier"));
  EXPECT_EQ(gradients(edited, Device::cpu()), gradients(original, Device::cpu()));
}

TEST(Importer, NamesDamage) {
  const test::TemporaryFolder folder;
  std::string bytes = read_file(archive("classifier"));
  std::ofstream(folder / "short.pt2") << bytes.substr(0, bytes.size() / 2);
  EXPECT_TRUE(is_refused(folder / "short.pt2", {"short.pt2", "cut short"}));
  bytes[bytes.find("graph_module")] ^= 1;
  std::ofstream(folder / "flipped.pt2") << bytes;
  EXPECT_TRUE(is_refused(folder / "flipped.pt2", {"is damaged"}));
  EXPECT_TRUE(is_refused(folder / "absent.pt2", {"no such file"}));

  const auto with_weight = [](const char* key, const json& value) {
    return [=](json& index) { index["config"]["mix.weight"][json::json_pointer(key)] = value; };
  };
  EXPECT_TRUE(is_refused(Edited(kWeights, with_weight("/use_pickle", true)).path, {"mix.weight is pickled"}));
  EXPECT_TRUE(
      is_refused(Edited(kWeights, with_weight("/tensor_meta/storage_offset/as_int", 1)).path, {"outside its file"}));
  EXPECT_TRUE(is_refused(Edited(kWeights, with_weight("/tensor_meta/sizes/0/as_int", 1L << 40)).path, {"over 2^36"}));
  EXPECT_TRUE(
      is_refused(Edited(kGraph, [](json& program) { program["schema_version"]["major"] = 9; }).path, {"format 9"}));
}

TEST(Importer, ThrowsNothingButErrorsAtSpoiltGraphs) {
  Generator random(1);
  int refused = 0;
  for (int i = 0; i < 200; ++i) {
    const Edited spoilt(i % 4 == 0 ? kWeights : kGraph, [&](json& tree) {
      const uint64_t where = random.bits();
      test::spoil(tree, where, random.bits());
    });
    try {
      const Model model(spoilt.path, {.ranks = 2, .recompute = true});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

LOCKSTEP_ON_EACH_DEVICE(ImportedModel);

TEST_P(ImportedModel, RecomputesWithTheSameBits) {
  Model plain(archive("stochastic")), recomputed(archive("stochastic"), {.recompute = true});
  EXPECT_EQ(gradients(recomputed, device()), gradients(plain, device()));
}

TEST_P(ImportedModel, KeepsTheStatisticsOfAFrozenBatchNorm) {
  for (const bool frozen : {false, true}) {
    Model model(archive("classifier"));
    model.to(device());
    if (frozen) model.freeze("stem.1");
    const Tensor x = random_normal({5, 2, 6, 6}).to(device());
    const std::vector<float> in_training = model(x).to_vector();
    model.eval();
    EXPECT_EQ(in_training == model(x).to_vector(), frozen);
  }
}

}  // namespace
}  // namespace lockstep

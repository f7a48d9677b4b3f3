// A transformer that labels each residue of a protein, on an HDF5 file of your own:
//   mpirun -np 3 transformer --data proteins.h5 --out runs/proteins
// The file has `residues` (N, length) of integers from 1 to 20, and `classes` (N, length) of integers below 3. After
// the end of a protein, they are 0 and -1.

#include <cmath>

#include "lockstep/data/datasets/hdf5_fields.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/nn.hpp"
#include "lockstep/train/cli/app.hpp"

using namespace lockstep;

namespace {

constexpr int64_t kTokens = 21, kPadding = 0, kClasses = 3, kHeads = 2, kLayers = 2;

/// PyTorch's TransformerEncoderLayer, with norm_first and GELU.
struct EncoderLayer : nn::MultiModule {
  EncoderLayer(int64_t width, double dropout)
      : attention(add("self_attn", nn::MultiheadAttention(width, kHeads, {.dropout = dropout, .batch_first = true}))),
        linear1(add("linear1", nn::Linear(width, 2 * width))),
        linear2(add("linear2", nn::Linear(2 * width, width))),
        norm1(add("norm1", nn::LayerNorm(width))),
        norm2(add("norm2", nn::LayerNorm(width))),
        drop(add("dropout", nn::Dropout(dropout))) {}

  Tensors forward_many(const Tensors& inputs) override {
    const Tensor normed = norm1(inputs["x"]);
    const Tensor x = inputs["x"] + drop(attention(normed, normed, normed, {.key_padding_mask = inputs["padding"]}));
    return {x + drop(linear2(drop(gelu(linear1(norm2(x))))))};
  }

  nn::MultiheadAttention& attention;
  nn::Module &linear1, &linear2, &norm1, &norm2, &drop;
};

/// The sines, and then the cosines, of each position at wavelengths that grow geometrically.
Tensor positions(int64_t length, int64_t width, Device device) {
  const Tensor frequencies = exp(arange(width / 2, device) * (-2 * std::log(10000.0) / static_cast<double>(width)));
  const Tensor angles = unsqueeze(arange(length, device), 1) * frequencies;
  return concat({sin(angles), cos(angles)}, 1);
}

struct Transformer : nn::Module {
  Transformer(int64_t width, double dropout)
      : embed(add("embed", nn::Embedding(kTokens, width, {.padding_idx = kPadding}))) {
    for (int64_t i = 0; i < kLayers; ++i)
      layers.push_back(&add("layers." + std::to_string(i), EncoderLayer(width, dropout)));
    head = &add("head", nn::Sequential{nn::LayerNorm(width), nn::Linear(width, kClasses)});
  }

  Tensor forward(const Tensor& residues) override {
    const Tensor padding = eq(residues, kPadding);
    Tensor x = embed(residues);
    x = x + positions(x.size(1), x.size(2), x.device());
    for (nn::Module* layer : layers) x = layer->forward_many({{"x", x}, {"padding", padding}})[0];
    return transpose(head->forward(x), 1, 2);  // The loss takes the classes on axis 1.
  }
  bool is_static() const override { return true; }

  nn::Module& embed;
  std::vector<nn::Module*> layers;
  nn::Module* head;
};

/// The mean over the residues of all ranks, however long each rank's proteins are.
Tensor residue_loss(const Tensor& logits, const Tensor& labels) {
  return cross_entropy_loss(logits, labels, {.ignore_index = -1, .label_smoothing = 0.1});
}

}  // namespace

int main(int argc, char** argv) {
  App app("transformer", "Learns the secondary structure of each residue.", "transformer --data proteins.h5",
          {.epochs = 20, .step = {.optimizer = OptimizerKind::kAdamW}});
  std::string file;
  int64_t width = 64;
  double dropout = 0.1;
  app.flags().path("--data", file, "The HDF5 file");
  app.flags().number("--width", width, {2, 4096}, "The values for each residue, an even number");
  app.flags().number("--dropout", dropout, {0, 1}, "In attention, and after it and each linear layer");

  return app.run(argc, argv, [&] {
    if (file.empty()) fail("give --data");
    const auto field = [&](const std::string& name) { return data::Hdf5Field{name, {.arrays = {{file, name}}}}; };
    Transformer model(width, dropout);
    if (app.predicting()) return app.predict({model, *data::hdf5_fields({field("residues")}, {}, app.cache())});
    app.train({model, residue_loss, *data::hdf5_fields({field("residues")}, {field("classes")}, app.cache())});
  });
}

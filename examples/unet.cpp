// A U-Net that labels each pixel, on an HDF5 file of your own:
//   mpirun -np 3 unet --data cells.h5 --sync-bn --out runs/cells
// The file has `image` (N, 1, H, W) and `label` (N, H, W), both of uint8, with H and W multiples of 4. A label is a
// class below 3, or 255 where nobody has annotated the image.

#include "lockstep/data/datasets/hdf5_fields.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/nn.hpp"
#include "lockstep/train/cli/app.hpp"

using namespace lockstep;

namespace {

constexpr int64_t kClasses = 3, kNotAnnotated = 255;

/// Its activations are computed again in backward, to save memory.
nn::Recomputed block(int64_t in, int64_t out) {
  const nn::ConvOptions same_size = {.padding = 1, .bias = false};
  return nn::Recomputed(nn::Sequential{nn::Conv2d(in, out, 3, same_size), nn::BatchNorm2d(out), nn::ReLU(),
                                       nn::Conv2d(out, out, 3, same_size), nn::BatchNorm2d(out), nn::ReLU()});
}

struct UNet : nn::Module {
  UNet(int64_t width, double dropout)
      : down1(add("down1", block(1, width))),
        down2(add("down2", block(width, 2 * width))),
        bottom(add("bottom", nn::Sequential{block(2 * width, 4 * width), nn::Dropout2d(dropout)})),
        grow2(add("grow2", nn::ConvTranspose2d(4 * width, 2 * width, 2, {.stride = 2}))),
        up2(add("up2", block(4 * width, 2 * width))),
        grow1(add("grow1", nn::ConvTranspose2d(2 * width, width, 2, {.stride = 2}))),
        up1(add("up1", block(2 * width, width))),
        head(add("head", nn::Conv2d(width, kClasses, 1))) {}

  Tensor forward(const Tensor& image) override {
    const Tensor fine = down1(image / 255);
    const Tensor coarse = down2(max_pool(fine, 2));
    const Tensor x = up2(concat({coarse, grow2(bottom(max_pool(coarse, 2)))}, 1));
    return head(up1(concat({fine, grow1(x)}, 1)));
  }
  bool is_static() const override { return true; }

  nn::Module &down1, &down2, &bottom, &grow2, &up2, &grow1, &up1, &head;
};

/// Neither term is a mean over samples, so each sums over the ranks.
Tensor segmentation_loss(const Tensor& logits, const Tensor& labels) {
  return cross_entropy_loss(logits, labels, {.ignore_index = kNotAnnotated}) +
         dice_loss(logits, labels, {.batch = true, .ignore_index = kNotAnnotated});
}

}  // namespace

int main(int argc, char** argv) {
  App app("unet", "Learns the class of each pixel of an image.", "unet --data cells.h5", {.epochs = 20});
  std::string file;
  int64_t width = 32;
  double dropout = 0.1;
  app.flags().path("--data", file, "The HDF5 file");
  app.flags().number("--width", width, {1, 1024}, "The channels of the first block");
  app.flags().number("--dropout", dropout, {0, 1}, "Of the deepest block's channels");

  return app.run(argc, argv, [&] {
    if (file.empty()) fail("give --data");
    const data::Hdf5Field image{"image", {.arrays = {{file, "image"}}}}, label{"label", {.arrays = {{file, "label"}}}};
    UNet model(width, dropout);
    if (app.predicting()) return app.predict({model, *data::hdf5_fields({image}, {}, app.cache())});
    app.train({model, segmentation_loss, *data::hdf5_fields({image}, {label}, app.cache())});
  });
}

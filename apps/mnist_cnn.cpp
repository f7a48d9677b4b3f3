// Classifies 28 x 28 grey images into ten classes, with a small convolutional network.

#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/models/small.hpp"
#include "lockstep/train/cli/image_app.hpp"

using namespace lockstep;

int main(int argc, char** argv) {
  ImageApp app("mnist_cnn",
               "Classifies 28 x 28 grey images into ten classes.\n"
               "Given no data, it trains briefly on Debian's Fashion-MNIST, or else on an example that it generates.",
               "mnist_cnn --nproc 2 --data fashion-mnist --epochs 2 --out runs/fashion",
               {.epochs = 10, .batch_size = 64});
  double dropout = 0.4;
  app.flags().group("Model");
  app.flags().number("--dropout", dropout, {0, 1}, "Before the last layer");
  app.accept_archives({"--dropout"});

  return app.run(argc, argv, [&] {
    const auto imported = load_imported(app);
    const data::images::Splits images =
        app.open_images_for(imported.get(), {.recipe = data::images::kMnist, .classes = 10});
    if (imported) return app.classify(*imported, images, Accuracy());
    if (const Shape shape = images.validation->input().shape; shape != Shape{1, 28, 28}) {
      fail("--data has images of shape {}, but this model needs (1, 28, 28); resnet takes any", shape.str());
    }
    models::MnistCnn model(dropout);
    app.classify(model, images, Accuracy());
  });
}

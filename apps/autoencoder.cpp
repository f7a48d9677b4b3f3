// Rebuilds images from a code of 64 numbers.

#include "lockstep/data/datasets/views.hpp"
#include "lockstep/layers/models/small.hpp"
#include "lockstep/train/cli/image_app.hpp"
#include "lockstep/train/report/pictures.hpp"

using namespace lockstep;

int main(int argc, char** argv) {
  ImageApp app("autoencoder",
               "Rebuilds images from a code of 64 numbers.\n"
               "Given no data, it trains briefly on Debian's Fashion-MNIST, or else on an example that it generates.",
               "autoencoder --nproc 2 --data fashion-mnist --epochs 1 --out runs/codes",
               {.epochs = 10, .batch_size = 64});
  double dropout = 0;
  app.flags().group("Model");
  app.flags().number("--dropout", dropout, {0, 0}, "This model has none");
  app.accept_archives({"--dropout"});

  return app.run(argc, argv, [&] {
    auto imported = load_imported(app);
    const data::images::Splits images =
        app.open_images_for(imported.get(), {.recipe = data::images::kMnist, .labelled = false});
    std::unique_ptr<nn::Module> model = std::move(imported);
    if (!model) model = std::make_unique<models::Autoencoder>(images.validation->input().shape.product());
    if (app.predicting()) return app.predict({*model, *images.validation});
    const auto train = data::reconstruction(images.train), validation = data::reconstruction(images.validation);
    const Picture picture = report::reconstruction_picture(validation->input().shape);
    app.train(
        {.model = *model, .loss = mse_loss, .train = *train, .validation = validation.get(), .picture = &picture});
  });
}

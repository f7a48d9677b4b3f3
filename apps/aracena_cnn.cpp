// Predicts an individual's epigenome tracks from reference tracks, with a small convolutional network.

#include "lockstep/layers/models/aracena.hpp"
#include "lockstep/train/cli/aracena_app.hpp"

using namespace lockstep;

int main(int argc, char** argv) {
  AracenaApp app("aracena_cnn", "Predicts an individual's epigenome tracks from reference tracks, by convolution.");
  double dropout = 0.1;
  app.flags().group("Model");
  app.flags().number("--dropout", dropout, {0, 1}, "After each convolution");
  app.accept_archives({"--dropout"});

  return app.run(argc, argv, [&](int64_t inputs, int64_t targets) {
    return std::make_unique<models::AracenaCnn>(inputs, targets, dropout);
  });
}

// Predicts an individual's epigenome tracks from all reference tracks, bin by bin, with a perceptron.

#include "lockstep/layers/models/aracena.hpp"
#include "lockstep/train/cli/aracena_app.hpp"

using namespace lockstep;

int main(int argc, char** argv) {
  AracenaApp app("aracena_mlp", "Predicts an individual's epigenome tracks from reference tracks, bin by bin.",
                 {.input_tracks = "all", .target_tracks = "all"});
  std::vector<int64_t> hidden = {1024, 512, 256, 256};
  double dropout = 0.1;
  app.flags().group("Model");
  app.flags().list("--hidden", hidden, {1, 1 << 20}, "none", "The widths of the layers; none is a linear model");
  app.flags().number("--dropout", dropout, {0, 1}, "After each of them");
  app.accept_archives({"--hidden", "--dropout"});
  app.remember({"--hidden"});

  return app.run(argc, argv, [&](int64_t inputs, int64_t targets) {
    // The real widths would take minutes over the example.
    if (!app.flags().given("--reference")) app.flags().unless_given("--hidden", hidden, std::vector<int64_t>{32, 16});
    return std::make_unique<models::AracenaMlp>(inputs, targets, hidden, dropout);
  });
}

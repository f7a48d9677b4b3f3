#pragma once

// The commands of the `lockstep` utility that train a PyTorch model and predict with a run. Each takes the arguments
// from its own name on, and returns the exit status.
namespace lockstep {

int train_command(int argc, char** argv);
/// Becomes the program that made the run, with that run's best weights and its --predict.
int predict_command(int argc, char** argv);

}  // namespace lockstep

#pragma once

#include "lockstep/importer/graph/problems.hpp"

// What is done to a program between reading it and running it, in this order.
namespace lockstep::importer {

/// Whether it has a BatchNorm, a dropout or a recurrent layer, and none of them is in training mode.
bool is_in_evaluation_mode(const Program& program);
/// Turns a training graph into one for evaluation, by switching those layers.
void switch_to_evaluation(Program& program, Problems& problems);
/// Takes out the dropouts that drop nothing.
void remove_idle_dropout(Program& program);

/// Rewrites in-place ops as ops that give a new value, which later readers of that memory then read.
void remove_writes(Program& program, Problems& problems);
void remove_dead_nodes(Program& program);

/// Follows the samples through the graph. For several ranks, it marks the ops that reduce over them, and refuses those
/// that mix them in another way. Returns whether there are any of the latter.
bool follow_samples(Program& program, int ranks, Problems& problems);
/// Unmarks the means that a loss only scales and adds up: the ranks' shares of the batch already combine those.
void keep_plain_means_local(Program& loss);

/// Joins a BatchNorm, a residual, an activation and a dropout into one op, and the selections of all of an axis too.
/// It also moves a rectifier behind the max pool that follows it, and has an op take over the BatchNorm before it
/// where that spares a pass.
void fuse(Program& program);

/// Chooses the stretches that backward computes again, so that the least is kept at any time.
void plan_recomputation(Program& program);
void mark_last_uses(Program& program);

}  // namespace lockstep::importer

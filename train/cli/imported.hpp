#pragma once

#include "lockstep/importer/model.hpp"
#include "lockstep/train/cli/app.hpp"

// A PyTorch model in an app that has called App::accept_archives.
namespace lockstep {

/// Loads what --model names, to train or to predict with, and prints its warnings. Null if it names no archive.
std::unique_ptr<importer::Model> load_imported(App& app, bool with_its_loss = false);

/// Throws, with both shapes, unless the model has one input and one output, and their samples have these.
void require_fit(const importer::Model& model, const Shape& input, const std::optional<Shape>& output);
/// Warns if the model ends in an activation, though the app's loss applies its own. `wanted` is as in "logits".
void expect_raw_output(App& app, const importer::Model& model, std::string_view wanted);
/// How many outputs a classifier has. Throws unless it gives one row of them.
int64_t classes_of(const importer::Model& model);

/// A size that is Port::kAnySize matches any other.
bool fits(const Shape& shape, const Shape& wanted);
/// `shape`, with axes of size one added or dropped so that it fits. Nothing if that does not make it.
std::optional<Shape> fitted(const Shape& shape, const Shape& wanted);
/// As in "(3, any, any)".
std::string describe_shape(const Shape& shape);
/// As in "image (3, 8, 8), age ()".
std::string describe_ports(const std::vector<importer::Port>& ports);

}  // namespace lockstep

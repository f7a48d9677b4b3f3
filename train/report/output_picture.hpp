#pragma once

#include "lockstep/train/metrics/by_name.hpp"
#include "lockstep/train/report/picture.hpp"

namespace lockstep::report {

/// One that suits any model's output, whose samples have this shape, with sizes that vary below zero. A row of classes
/// or answers gets a confusion matrix, and one of values is plotted against its target. Two axes are tracks, and more
/// are an image with its mask.
Picture output_picture(OutputKind kind, const Shape& output, const std::vector<std::string>& class_names = {});

}  // namespace lockstep::report

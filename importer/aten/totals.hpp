#pragma once

#include "lockstep/importer/aten/call.hpp"

// Sums and means that take in the other ranks' samples, if the node says so.
namespace lockstep::importer {

Tensor total(const Call& c, const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor average(const Call& c, const Tensor& x, const Dims& axes = {}, bool keep_dims = false);

}  // namespace lockstep::importer

#pragma once

// Every differentiable function of tensors.

#include "lockstep/engine/ops/attention.hpp"
#include "lockstep/engine/ops/einsum.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/embedding.hpp"
#include "lockstep/engine/ops/fused.hpp"
#include "lockstep/engine/ops/indexed.hpp"
#include "lockstep/engine/ops/masks.hpp"
#include "lockstep/engine/ops/matmul.hpp"
#include "lockstep/engine/ops/norms.hpp"
#include "lockstep/engine/ops/pad.hpp"
#include "lockstep/engine/ops/points.hpp"
#include "lockstep/engine/ops/ranks.hpp"
#include "lockstep/engine/ops/recurrent.hpp"
#include "lockstep/engine/ops/reduce.hpp"
#include "lockstep/engine/ops/resize.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/ops/softmax.hpp"
#include "lockstep/engine/ops/window.hpp"
#include "lockstep/engine/recompute.hpp"

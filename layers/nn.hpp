#pragma once

// All that a model is written with.

#include "lockstep/engine/ops.hpp"
#include "lockstep/layers/activations.hpp"
#include "lockstep/layers/attention.hpp"
#include "lockstep/layers/edge_conv.hpp"
#include "lockstep/layers/fusable.hpp"
#include "lockstep/layers/linear.hpp"
#include "lockstep/layers/losses.hpp"
#include "lockstep/layers/noise.hpp"
#include "lockstep/layers/norms.hpp"
#include "lockstep/layers/pooling.hpp"
#include "lockstep/layers/recomputed.hpp"
#include "lockstep/layers/recurrent.hpp"
#include "lockstep/layers/resizing.hpp"
#include "lockstep/layers/sequential.hpp"

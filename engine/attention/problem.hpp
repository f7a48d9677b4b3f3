#pragma once

#include "lockstep/engine/dropout_key.hpp"

// Here every tensor has four axes: those of the scores, or the first two and then others.
namespace lockstep::attention {

enum Axis { kSample, kHead, kQuery, kKey };
enum Input { kQ, kK, kV, kMask };

struct Problem {
  Tensor q, k, v, mask;
  double scale;
  bool is_causal;
  DropoutKey dropout;
  Precision precision;

  Shape scores_shape() const { return q.shape().slice(0, kKey).joined({k.size(2)}); }
};

/// Laid out so that joining the heads needs no copy. The samples lie inside the positions if those of `like` do.
inline Tensor empty_heads(const Shape& shape, const Tensor& like, DType dtype) {
  const bool inside =
      like.size(kSample) > 1 && like.strides()[kSample] > 0 && like.strides()[kSample] < like.strides()[kQuery];
  return Tensor::empty(shape, {inside ? kQuery : kSample, inside ? kSample : kQuery, kHead, kKey}, like.device(),
                       dtype);
}

// The two ways to compute it, both known to autograd.

/// From products and softmaxes, on any device and in any precision.
Tensor in_blocks(const Problem& problem);

bool fits_one_kernel(const Problem& problem);
Tensor in_one_kernel(const Problem& given);

}  // namespace lockstep::attention

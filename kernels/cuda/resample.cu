#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/cuda/sliding.cuh"
#include "lockstep/kernels/cuda/walk.cuh"
#include "lockstep/kernels/resampling.hpp"

namespace lockstep::kernels::cuda {
namespace {

struct FillTables {
  Resampling problem;
  BlendTables tables;
  bool lists_uses;

  __device__ void operator()(int64_t index) const {
    lists_uses ? tables.list_uses(problem, index) : tables.list_blends(problem, index);
  }
};

template <class A>
struct Resample {
  static constexpr int kWidth = A::kWidth;
  BlendTables tables;
  Box source_box, result_box;
  Elements source, result;

  __device__ void operator()(const Walk& walk) const {
    for (int64_t row = walk.first_row; row < walk.rows; row += walk.step) {
      A::store(result.data, walk.at(row), blend(walk, result_box.point(static_cast<int>(row))));
    }
  }

  __device__ Pack<kWidth> blend(const Walk& walk, const Point& at) const {
    const int d = at.along[0], h = at.along[1], w = at.along[2];
    const Run ds = tables.sources(0, d), hs = tables.sources(1, h), ws = tables.sources(2, w);
    Pack<kWidth> sum = {};
    for (int i = ds.begin; i < ds.end; ++i) {
      for (int j = hs.begin; j < hs.end; ++j) {
        const float of_line = tables.weight(0, d, i) * tables.weight(1, h, j);
        const int line = source_box.index({at.sample, {i, j, 0}});
        for (int k = ws.begin; k < ws.end; ++k) {
          const Pack<kWidth> value = A::load(source.data, walk.at(line + k));
          const float weight = of_line * tables.weight(2, w, k);
          LOCKSTEP_LANES
          for (int lane = 0; lane < kWidth; ++lane) sum[lane] += value[lane] * weight;
        }
      }
    }
    return sum;
  }
};

}  // namespace

void CudaBackend::resample(const Resampling& problem) {
  const Buffer memory = allocator_.allocate(BlendTables::bytes(problem));
  const BlendTables tables(problem, memory.get());
  for_each(*this, tables.count(), FillTables{problem, tables, false});
  if (problem.backward) for_each(*this, tables.count(), FillTables{problem, tables, true});
  const Box source(problem.source_sizes()), result(problem.result_sizes());
  with_access(problem.x.dtype, fits_wide(problem.channels, {problem.x, problem.y}), [&](auto access) {
    for_each_walk(*this, problem.batch * result.volume, problem.channels,
                  Resample<decltype(access)>{tables, source, result, problem.source(), problem.result()});
  });
}

}  // namespace lockstep::kernels::cuda

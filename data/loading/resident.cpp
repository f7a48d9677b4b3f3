#include "lockstep/data/loading/resident.hpp"

#include <algorithm>
#include <numeric>

#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/kernels/backend.hpp"

namespace lockstep::data {
namespace {

Fields stand_ins(const Fields& real) {
  return {{Field()}, std::vector(real.targets.size(), Field{.dtype = DType::kInt32})};
}

template <class Word>
void take_words(const Tensor& all, const Tensor& indices, const Tensor& rows) {
  const int64_t width = all.bytes() / all.size(0) / static_cast<int64_t>(sizeof(Word));
  all.backend().run(
      kernels::TakeRowsOf<Word>{indices.numel(), width, indices.data<int32_t>(), all.data<Word>(), rows.data<Word>()});
}

Tensor take(const Tensor& all, const Tensor& indices, const Tensor& room) {
  Tensor rows = some_rows(room, 0, indices.numel());
  const bool in_words = all.bytes() / all.size(0) % sizeof(uint32_t) == 0;
  (in_words ? take_words<uint32_t> : take_words<uint8_t>)(all, indices, rows);
  return rows;
}

}  // namespace

bool Resident::fits(const Dataset& samples, Device device) {
  return samples.is_fixed_in_memory() && samples.most_structure(1) == 0 && samples.size() > 0 &&
         samples.size() <= std::numeric_limits<int32_t>::max() &&
         samples.size() * samples.fields().bytes() < device.backend().spare_bytes();
}

Resident::Resident(Dataset& samples, Device device)
    : MultiDataset(stand_ins(samples.fields())),
      samples_(samples),
      real_(std::make_shared<Fields>(samples.fields())),
      all_(Rows::empty(*real_, samples.size(), device)),
      weights_(samples.size() * real_->targets.size()) {
  constexpr int64_t kBytesAtOnce = 8 << 20;
  real_->validate();
  const size_t targets = real_->targets.size();
  const int64_t rows_at_once = kernels::ceil_div(kBytesAtOnce, std::max<int64_t>(real_->bytes(), 4));
  for (int64_t first = 0; first < size(); first += rows_at_once) {
    std::vector<int64_t> indices(std::min(rows_at_once, size() - first));
    std::iota(indices.begin(), indices.end(), first);
    const int64_t count = std::ssize(indices);
    const Rows rows = Rows::empty(*real_, count, Device::cpu());
    rows.read(samples, *real_, {indices});
    for (int64_t row = 0; row < count; ++row) {
      finite_.push_back(
          rows.weigh(samples, *real_, row, std::span(weights_).subspan((first + row) * targets, targets)));
    }
    for (size_t i = 0; i < rows.tensors.size(); ++i)
      some_rows(all_.tensors[i], first, count).copy_from(rows.tensors[i]);
  }
}

void Resident::read_fields(const Request& request, const Tensors& inputs, const Tensors& targets) {
  for (int64_t row = 0; row < request.size(); ++row)
    inputs[0].data()[row] = finite_[request.indices[row]] ? 0 : kernels::kNaN;
  for (const Tensor& target : targets) std::ranges::copy(request.indices, target.data<int32_t>());
}

void Resident::expand(Step& step, int64_t most_rows) {
  while (passes_.size() < step.passes.size())
    passes_.push_back(Rows::empty(*real_, most_rows, all_.tensors[0].device()));
  for (size_t pass = 0; pass < step.passes.size(); ++pass) {
    Batch& batch = step.passes[pass];
    std::vector<Tensor> taken;
    taken.reserve(all_.tensors.size());
    for (size_t i = 0; i < all_.tensors.size(); ++i)
      taken.push_back(take(all_.tensors[i], batch.target, passes_[pass].tensors[i]));
    batch.set_fields(real_, taken);
  }
}

}  // namespace lockstep::data

#pragma once

#include "lockstep/data/datasets/multi_dataset.hpp"
#include "lockstep/data/genome/signals.hpp"
#include "lockstep/data/genome/variants.hpp"

namespace lockstep::data::genome {

/// What a model takes and gives for one window. The bins lie in the middle of the bases.
struct WindowShape {
  int64_t bases = 0, tracks = 0, bins = 0, bin_size = 1;
  /// Whether the input is (bases, 4), and not (4, bases).
  bool bases_first = false;
  /// If it is not zero, the tracks are in so many equal shares, and each has a count: log(1 + its sum).
  int64_t counts = 0;

  /// The bases that the bins cover.
  int64_t span() const { return bins * bin_size; }
};

struct Window {
  /// What its bins cover. On the minus strand, the model sees the reverse complement.
  Region region;
  /// It takes REF's place. The bases before it stay where they are, and those after it follow on.
  const Variant* variant = nullptr;
};

struct Augmentation {
  /// Moves a window by up to so many bases, either way.
  int64_t shift = 0;
  /// Gives half of the windows from the other strand.
  bool reverse_complement = false;
};

/// One-hot bases, as bytes in the order ACGT, and tracks. Any other letter is four zeros.
class Windows final : public MultiDataset {
 public:
  struct Sources {
    std::shared_ptr<const Genome> genome;
    /// Null for samples without targets.
    std::shared_ptr<const Signals> signals;
    /// For its threads.
    std::shared_ptr<Cache> cache;
  };

  /// One of the `targets`, if there are any, is the tracks, with each one's bins together in memory. Others are the
  /// counts.
  Windows(Sources sources, const WindowShape& shape, std::vector<Field> targets, std::vector<Window> windows,
          const Augmentation& augmentation = {});

  int64_t size() const override { return std::ssize(windows_); }
  std::string describe(int64_t index) const override { return windows_[index].region.str(); }
  void read_fields(const Request& request, const Tensors& inputs, const Tensors& targets) override;

 private:
  void read_bases(const Window& window, uint8_t* out) const;
  void read_track(const Region& region, size_t track, float* tracks) const;

  Sources sources_;
  WindowShape shape_;
  std::vector<Window> windows_;
  Augmentation augmentation_;
};

}  // namespace lockstep::data::genome

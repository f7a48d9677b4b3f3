#include "lockstep/data/points/dataset.hpp"

#include <algorithm>
#include <mutex>

#include "lockstep/data/files/file_stamp.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/data/points/sampling.hpp"
#include "lockstep/engine/octree.hpp"
#include "lockstep/engine/worker_pool.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::points {
namespace {

class Plots final : public Dataset {
 public:
  Plots(std::vector<Plot> plots, bool for_training, const Options& options)
      : plots_(std::move(plots)),
        for_training_(for_training),
        options_(options),
        workers_(options.workers),
        cache_(plots_.size()),
        room_(options.cache_bytes) {
    for (const Plot& plot : plots_) stamps_.emplace_back(plot.file);
  }

  int64_t size() const override { return std::ssize(plots_); }
  Field input() const override { return {.shape = {3, options_.points}, .channels_last = true}; }
  Field target() const override { return {.shape = {plots_.empty() ? 0 : std::ssize(plots_[0].biomass)}}; }
  std::string describe(int64_t index) const override { return "plot " + plots_[index].id; }

  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    workers_.for_each(request.size(), [&](int64_t row) {
      const int64_t index = request.indices[row];
      const std::shared_ptr<const Cloud> cloud = cloud_of(index);
      Point* out = inputs.data<Point>() + row * options_.points;
      if (for_training_) {
        Generator random = request.random(row);
        Cloud sample = sample_at_random(*cloud, options_.points, random);
        augment(sample, random, options_.augmentation);
        std::ranges::copy(sample, out);
      } else {
        std::ranges::copy(*cloud, out);
      }
      std::ranges::copy(plots_[index].biomass, targets.data() + row * targets.size(1));
    });
  }

  std::vector<Tensor> structure(const Tensor& inputs) override {
    if (!options_.octree_depth) return {};
    const auto share = [this](int64_t count, const auto& job) { workers_.for_each(count, job); };
    return Octree(inputs, *options_.octree_depth, share).tensors();
  }
  int64_t most_structure(int64_t samples) const override {
    return options_.octree_depth ? Octree::most_elements(samples, options_.points, *options_.octree_depth) : 0;
  }

  void identify(std::span<const int64_t> indices, Hdf5Writer& file) const override {
    std::vector<std::string> ids;
    for (const int64_t index : indices) ids.push_back(plots_[index].id);
    file.write("PlotID", ids);
  }

 private:
  /// All that is the same at each read: for training the whole plot, and otherwise the sample.
  std::shared_ptr<const Cloud> cloud_of(int64_t index) {
    std::unique_lock lock(mutex_);
    if (cache_[index]) return cache_[index];
    lock.unlock();
    const std::filesystem::path& file = plots_[index].file;
    stamps_[index].require_unchanged();
    const std::vector<Position> positions = read_plot(file);
    stamps_[index].require_unchanged();
    if (positions.empty()) fail("{} has no points that can be used", file.string());
    auto cloud = std::make_shared<Cloud>(centred(positions));
    if (!for_training_) *cloud = sample_farthest(*cloud, options_.points);
    lock.lock();
    if (const auto bytes = static_cast<int64_t>(cloud->size() * sizeof(Point)); bytes <= room_) {
      room_ -= bytes;
      cache_[index] = cloud;
    }
    return cloud;
  }

  std::vector<Plot> plots_;
  std::vector<FileStamp> stamps_;
  bool for_training_;
  Options options_;
  WorkerPool workers_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Cloud>> cache_;
  int64_t room_;
};

}  // namespace

std::shared_ptr<Dataset> open(std::vector<Plot> plots, bool for_training, const Options& options) {
  return std::make_shared<Plots>(std::move(plots), for_training, options);
}

}  // namespace lockstep::data::points

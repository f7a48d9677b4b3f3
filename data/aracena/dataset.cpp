#include "lockstep/data/aracena/dataset.hpp"

#include <algorithm>

#include "lockstep/data/aracena/windows.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::aracena {
namespace {

class Windows final : public Dataset {
 public:
  Windows(std::shared_ptr<Files> files, std::vector<Window> windows, const Options& options)
      : files_(std::move(files)),
        windows_(std::move(windows)),
        scale_(static_cast<float>(options.scale)),
        on_negative_target_(options.on_negative_target) {}

  int64_t size() const override { return std::ssize(windows_); }
  Field input() const override { return field_of(files_->reference); }
  Field target() const override { return files_->targets ? field_of(*files_->targets) : Field::none(); }
  Fields fields() const override {
    Fields all = Dataset::fields();
    if (!files_->individuals.empty()) all.targets.push_back({.dtype = DType::kInt32, .name = "individual"});
    return all;
  }
  bool is_fixed_in_memory() const override {
    return std::ranges::all_of(files_->sides(),
                               [](const Side* side) { return side->file && side->file->samples().is_kept(); });
  }

  /// The smaller comes first, and so has the first claim on the cache. It is the one that is read out of order.
  std::vector<Origin> origins() const override {
    std::vector<Origin> all;
    for (const Side* side : files_->sides()) {
      if (side->file)
        all.push_back({&side->file->samples(), [this, side](int64_t i) { return windows_[i].rows.*side->row; }});
    }
    if (all.size() > 1 && all[1].samples->array().bytes() <= all[0].samples->array().bytes()) std::ranges::reverse(all);
    return all;
  }

  std::string describe(int64_t index) const override {
    const auto& [region, rows, individual] = windows_[index];
    if (!has_regions()) return fmt::format("window {}", rows.reference);
    return region.str() + (files_->individuals.empty() ? "" : " of " + files_->individuals[individual]);
  }

  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    std::vector<Window> wanted;
    for (const int64_t index : request.indices) wanted.push_back(windows_[index]);
    read_side(files_->reference, wanted, inputs);
    if (!files_->targets) return;
    read_side(*files_->targets, wanted, targets);
    if (!files_->individuals.empty())
      std::ranges::transform(wanted, request.other_targets[0].data<int32_t>(), &Window::individual);
    if (on_negative_target_ && !files_->met_negative_target) look_for_negatives(request.indices, targets);
  }

  void identify(std::span<const int64_t> indices, Hdf5Writer& file) const override {
    std::vector<int64_t> values;
    if (!has_regions()) {
      for (const int64_t index : indices) values.push_back(windows_[index].rows.reference);
      return Dataset::identify(values, file);
    }
    std::vector<genome::Region> regions;
    for (const int64_t index : indices) regions.push_back(windows_[index].region);
    genome::write_regions(regions, file);
  }

 private:
  Field field_of(const Side& side) const {
    return {.shape = {std::ssize(side.tracks), files_->bins}, .channels_last = true};
  }
  bool has_regions() const { return !windows_[0].region.chromosome.empty(); }

  void read_side(const Side& side, std::span<const Window> wanted, const Tensor& out) const {
    side.read(wanted, files_->bins, files_->cache->workers(), out.data());
    if (scale_ != 1) std::for_each_n(out.data(), out.numel(), [scale = scale_](float& value) { value *= scale; });
  }

  void look_for_negatives(std::span<const int64_t> indices, const Tensor& targets) const {
    const std::span<const float> values(targets.data(), targets.numel());
    int any = 0;
    kernels::cpu::vectorised([&] {
      for (const float value : values) any |= value < 0 ? 1 : 0;
    });
    if (any == 0 || files_->met_negative_target.exchange(true)) return;
    const int64_t place = std::ranges::find_if(values, [](float value) { return value < 0; }) - values.begin();
    const std::vector<int64_t>& tracks = files_->targets->tracks;
    on_negative_target_(fmt::format("{} has negative values, such as {} in track {} of {}",
                                    files_->targets->description, values[place] / scale_, tracks[place % tracks.size()],
                                    describe(indices[place / target().shape.product()])));
  }

  std::shared_ptr<Files> files_;
  std::vector<Window> windows_;
  float scale_;
  std::function<void(const std::string&)> on_negative_target_;
};

}  // namespace

Splits open(const Options& options) {
  if (!options.val_mapping.empty() && options.val_fraction > 0) fail("give `val_mapping` or `val_fraction`, not both");
  const bool names_a_row = !options.individual.empty() && options.individual.find(',') == std::string::npos;
  if (options.mapping.empty() && (names_a_row || !options.val_mapping.empty())) {
    fail("`individual` and `val_mapping` need `mapping`, the table of the training regions");
  }
  const auto files = std::make_shared<Files>(options);
  const std::vector<Window> all = list_windows(*files, options);
  Splits splits{
      .input_tracks = files->reference.tracks, .individuals = files->individuals, .chromosomes = files->chromosomes};
  for (const auto& [part, split] : {std::pair{&splits.train, Split::kTrain},
                                    {&splits.validation, Split::kValidation},
                                    {&splits.test, Split::kTest}}) {
    std::vector<Window> own;
    std::ranges::copy_if(all, std::back_inserter(own),
                         [split = split](const Window& each) { return each.region.split == split; });
    if (!own.empty()) *part = std::make_shared<Windows>(files, std::move(own), options);
  }
  for (const Window& window : all) splits.regions.push_back(window.region);
  if (files->targets)
    std::tie(splits.target_tracks, splits.track_names) = std::tie(files->targets->tracks, files->targets->names);
  return splits;
}

}  // namespace lockstep::data::aracena

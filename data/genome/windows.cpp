#include "lockstep/data/genome/windows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace lockstep::data::genome {
namespace {

using OneHot = std::array<std::array<uint8_t, 4>, 256>;

constexpr OneHot one_hot_of(std::string_view order) {
  OneHot table{};
  for (size_t i = 0; i < order.size(); ++i) table[order[i]][i] = table[order[i] - 'A' + 'a'][i] = 1;
  return table;
}
constexpr OneHot kForward = one_hot_of("ACGT"), kComplement = one_hot_of("TGCA");

/// Whichever way round the model has them, a base's four values lie together in memory.
Field field_of_bases(const WindowShape& shape) {
  return {shape.bases_first ? Shape{shape.bases, 4} : Shape{4, shape.bases}, DType::kUInt8, !shape.bases_first};
}

}  // namespace

Windows::Windows(Sources sources, const WindowShape& shape, std::vector<Field> targets, std::vector<Window> windows,
                 const Augmentation& augmentation)
    : MultiDataset({{field_of_bases(shape)}, std::move(targets)}),
      sources_(std::move(sources)),
      shape_(shape),
      windows_(std::move(windows)),
      augmentation_(augmentation) {}

void Windows::read_fields(const Request& request, const Tensors& inputs, const Tensors& targets) {
  const int64_t rows = request.size(), values = shape_.tracks * shape_.bins;
  std::vector<Window> drawn;
  for (int64_t row = 0; row < rows; ++row) {
    Region& region = drawn.emplace_back(windows_[request.indices[row]]).region;
    Generator random = request.random(row);
    const int64_t shift = random.below(2 * augmentation_.shift + 1) - augmentation_.shift;
    region.start += shift;
    region.end += shift;
    if (augmentation_.reverse_complement && random.below(2) == 1) region.is_minus = !region.is_minus;
  }
  const Tensor& tracks = *std::ranges::max_element(targets, {}, &Tensor::numel);
  // All rows of one file come together, while it is open.
  sources_.cache->workers().for_each(rows * (1 + (sources_.signals ? shape_.tracks : 0)), [&](int64_t job) {
    const int64_t row = job % rows;
    if (job < rows) return read_bases(drawn[row], inputs[0].data<uint8_t>() + row * 4 * shape_.bases);
    read_track(drawn[row].region, job / rows - 1, tracks.data() + row * values);
  });
  for (const Tensor& counts : targets) {
    for (int64_t i = 0; &counts != &tracks && i < counts.numel(); ++i) {
      const float* share = tracks.data() + i * (values / shape_.counts);
      counts.data()[i] = static_cast<float>(std::log1p(std::reduce(share, share + values / shape_.counts, 0.0)));
    }
  }
}

void Windows::read_bases(const Window& window, uint8_t* out) const {
  const auto& [region, variant] = window;
  const Genome& genome = *sources_.genome;
  const Chromosome& chromosome = genome.chromosomes().at(region.chromosome, "a window");
  // The flanks may differ by one base. They change sides with the strand, so that the bins stay where they are.
  const int64_t upstream = shape_.bases / 2 - shape_.span() / 2;
  const int64_t first = region.is_minus ? region.end + upstream - shape_.bases : region.start - upstream;
  std::string letters(shape_.bases, 'N');
  genome.read(chromosome, first, letters);
  if (variant != nullptr) {
    const std::span changed = std::span(letters).subspan(variant->position - 1 - first);
    const size_t spelled = variant->alt.copy(changed.data(), changed.size());
    genome.read(chromosome, variant->position - 1 + std::ssize(variant->ref), changed.subspan(spelled));
  }
  if (region.is_minus) std::ranges::reverse(letters);
  const OneHot& table = region.is_minus ? kComplement : kForward;
  for (const unsigned char letter : letters) {
    std::memcpy(out, table[letter].data(), 4);
    out += 4;
  }
}

void Windows::read_track(const Region& region, size_t track, float* tracks) const {
  const size_t place = region.is_minus ? sources_.signals->tracks()[track].partner : track;
  const std::span<float> bins(tracks + place * shape_.bins, shape_.bins);
  sources_.signals->read(track, region, bins);
  if (region.is_minus) std::ranges::reverse(bins);
}

}  // namespace lockstep::data::genome

#include "lockstep/importer/archive/zip.hpp"

#include <nlohmann/json.hpp>
#include <zip.h>

#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::importer {
namespace {

constexpr int64_t kLongestText = int64_t{128} << 20;
/// Two programs may each hold a tensor, which is read, widened from 8 bits to 32, and laid out.
constexpr int64_t kMostGrowth = 32, kFreeBytes = int64_t{256} << 20;

}  // namespace

Zip::Zip(const std::filesystem::path& path) : archive_(nullptr, zip_discard) {
  if (!std::filesystem::is_regular_file(path)) fail("there is no such file");
  int code = 0;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (code == ZIP_ER_OPEN) fail("it cannot be opened for reading");
  if (!archive_) fail("it is not an archive of torch.export, or is cut short; write it with lockstep.export");
  bytes_left_ = kFreeBytes + kMostGrowth * static_cast<int64_t>(std::filesystem::file_size(path));
  for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    const char* name = zip_get_name(archive_.get(), index, ZIP_FL_ENC_RAW);
    const std::string_view full = name != nullptr ? name : "";
    if (index == 0) folder_ = full.substr(0, full.find('/') + 1);
    if (full.starts_with(folder_)) names_.emplace_back(full.substr(folder_.size()));
  }
}

bool Zip::has(const std::string& name) const {
  return zip_name_locate(archive_.get(), (folder_ + name).c_str(), ZIP_FL_ENC_RAW) >= 0;
}

int64_t Zip::size_of_file(const std::string& name) const {
  zip_stat_t facts;
  if (zip_stat(archive_.get(), (folder_ + name).c_str(), ZIP_FL_ENC_RAW, &facts) != 0) fail("it lacks {}", name);
  return static_cast<int64_t>(std::min<uint64_t>(facts.size, INT64_MAX));
}

Tensor Zip::bytes(const std::string& name) {
  const int64_t size = size_of_file(name);
  spend(size);
  Tensor bytes = Tensor::empty({size}, Device::cpu(), DType::kUInt8);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen(archive_.get(), (folder_ + name).c_str(), ZIP_FL_ENC_RAW), zip_fclose);
  if (!file) fail("{} cannot be read: {}", name, zip_strerror(archive_.get()));
  char past_the_end = 0;  // Reading there checks the checksum.
  if (zip_fread(file.get(), bytes.data<char>(), size) != size || zip_fread(file.get(), &past_the_end, 1) != 0) {
    fail("{} is damaged; copy or export the archive again", name);
  }
  return bytes;
}

std::string Zip::text(const std::string& name) {
  if (const int64_t size = size_of_file(name); size > kLongestText) {
    fail("{} has {}, and the limit is {}", name, megabytes(size), megabytes(kLongestText));
  }
  const Tensor letters = bytes(name);
  return {letters.data<char>(), letters.data<char>() + letters.numel()};
}

nlohmann::json Zip::json(const std::string& name) { return nlohmann::json::parse(text(name)); }

void Zip::spend(int64_t bytes) {
  if (bytes > bytes_left_) fail("it claims to hold over {} times its own size, which is taken for damage", kMostGrowth);
  bytes_left_ -= bytes;
}

}  // namespace lockstep::importer

#include "lockstep/data/hdf5/npy.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "lockstep/data/files/file_range.hpp"
#include "lockstep/data/files/file_stamp.hpp"
#include "lockstep/engine/file_descriptor.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMostHeaderBytes = 1 << 16;

[[noreturn]] void fail_as_damaged(const std::string& file) {
  fail("the header of {} is damaged; save or copy the file again", file);
}

/// The header is a Python dict. This gives all that follows one of its keys.
std::string_view value_of(std::string_view dict, std::string_view key, const std::string& file) {
  const size_t start = dict.find_first_not_of("'\": ", std::min(dict.find(key), dict.size()) + key.size());
  if (start == std::string_view::npos) fail_as_damaged(file);
  return dict.substr(start);
}

/// From the likes of "<f4".
void parse_type(std::string_view text, const std::string& file, NpyHeader& header) {
  if (text.starts_with('[')) {
    fail("{} holds records with named columns, but should be an array of numbers; save each by itself", file);
  }
  text = text.substr(0, text.find_first_of("'\""));
  if (text.size() < 2) fail_as_damaged(file);
  const char kind = text[1];
  if (kind == 'O') {
    fail(
        "{} holds pickled Python objects, such as samples of unequal shapes; pad those to one shape, and save them "
        "with a type, as numpy.array(samples, dtype='float32')",
        file);
  }
  if (kind == 'U' || kind == 'S') fail("{} holds text, but should be an array of numbers; encode it first", file);
  int64_t size = 0;
  std::from_chars(text.data() + 2, text.data() + text.size(), size);
  const bool has_usual_size = size <= 8 && std::has_single_bit(static_cast<uint64_t>(size)) && size > 0;
  if (!has_usual_size || !(kind == 'i' || kind == 'u' || kind == (size == 1 ? 'b' : 'f'))) {
    fail("{} has NumPy's type {:.20}, but should hold bools, integers or floats of up to 64 bits", file, text);
  }
  header.array.type = {kind == 'f'   ? StoredType::kFloat
                       : kind == 'i' ? StoredType::kSigned
                                     : StoredType::kUnsigned,
                       size};
  header.array.holds_booleans = kind == 'b';
  header.array.type_name = header.array.type.name();
  header.is_big_endian = text[0] == '>';
}

/// From the likes of "(3, 4)". Python 2 wrote "(3L, 4L)".
Shape parse_shape(std::string_view text, const std::string& file) {
  Shape shape;
  if (!text.starts_with('(')) fail_as_damaged(file);
  for (size_t at = 1;;) {
    at = text.find_first_not_of("L, ", at);
    if (at == std::string_view::npos) fail_as_damaged(file);
    if (text[at] == ')') return shape;
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), size);
    if (error != std::errc() || size < 0) fail_as_damaged(file);
    if (shape.size() == kMaxRank) fail("{} has more than the {} axes that an array can have", file, kMaxRank);
    shape.push_back(size);
    at = end - text.data();
  }
}

class NpyStorage final : public ArrayStorage {
 public:
  explicit NpyStorage(const fs::path& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)), stamp_(path, *file_) {
    std::string start(std::min(stamp_.bytes(), kMostHeaderBytes), '\0');
    read_at(*file_, 0, std::ssize(start), reinterpret_cast<std::byte*>(start.data()), path.string());
    header_ = parse_npy_header(start, path);
    auto bytes = static_cast<double>(header_.array.type.size);  // No damaged shape overflows this.
    for (const int64_t size : header_.array.shape) bytes *= static_cast<double>(size);
    if (bytes > static_cast<double>(stamp_.bytes() - header_.address)) {
      fail("{} claims shape {}, or {:.0f} bytes, but has only {}; the file is damaged or cut short", path.string(),
           header_.array.shape.str(), bytes, stamp_.bytes());
    }
  }

  const Hdf5Header& header() const override { return header_.array; }
  size_t version() const override { return stamp_.hash(); }

  std::vector<std::string> gaps() const override {
    const int64_t bytes = header().shape.product() * header().type.size;
    const int64_t unwritten = bytes_in_holes(stamp_.path(), header_.address, bytes);
    if (unwritten == 0) return {};
    return {fmt::format("{} of the {} bytes of {} take no room on the disk, and are read as zeros; were they written?",
                        unwritten, bytes, header().description)};
  }

  void read(const Part& part, std::byte* out) const override {
    read_contiguous(*file_, header_.address, part, out);
    stamp_.require_unchanged();
    if (header_.is_big_endian) header().type.swap_bytes(out, shape_of(part).product());
  }

 private:
  FileDescriptor file_;
  FileStamp stamp_;
  NpyHeader header_;
};

}  // namespace

bool is_npy(const fs::path& file) {
  const std::string extension = boost::to_lower_copy(file.extension().string());
  return extension == ".npy" || extension == ".npz";
}

NpyHeader parse_npy_header(std::string_view start, const std::string& file) {
  if (start.starts_with("PK")) {
    fail("{0} is a zip of arrays, which cannot be read in pieces; unpack it with: unzip {0} -d FOLDER", file);
  }
  if (start.size() < 12 || !start.starts_with(kMagic)) fail("{} is not a .npy file, as numpy.save writes them", file);
  const size_t length_at = kMagic.size() + 2, dict_at = length_at + (start[kMagic.size()] == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t at = dict_at; at-- > length_at;) length = length << 8 | static_cast<unsigned char>(start[at]);
  if (length > start.size() - dict_at) fail_as_damaged(file);

  const std::string_view dict = start.substr(dict_at, length);
  NpyHeader header{.array = {.description = file}, .address = static_cast<int64_t>(dict_at + length)};
  parse_type(value_of(dict, "descr", file), file, header);
  const Shape shape = parse_shape(value_of(dict, "shape", file), file);
  header.array.is_reversed = value_of(dict, "fortran_order", file).starts_with("True");
  header.array.shape = header.array.is_reversed ? reversed(shape) : shape;
  return header;
}

std::shared_ptr<const ArrayStorage> open_npy(const fs::path& file) {
  open_for_reading(file);
  return std::make_shared<NpyStorage>(file);
}

}  // namespace lockstep::data

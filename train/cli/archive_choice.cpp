#include "lockstep/train/cli/archive_choice.hpp"

#include "lockstep/engine/checksum.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kChecksumKey = "lockstep.archive";

bool is_present(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored);
}

/// In pieces, since a file that is not an archive at all may be of any size.
std::string checksum_of(const fs::path& path) {
  std::ifstream file = open_for_reading(path);
  std::string piece(1 << 20, '\0');
  uint64_t sum = 0;
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    sum = checksum(std::string_view(piece).substr(0, file.gcount()), sum);
  }
  return fmt::format("{:016x}", sum);
}

/// The folds of a cross-validation share one, in the folder above theirs.
fs::path copy_beside(const fs::path& weights) {
  const fs::path folder = fs::absolute(weights).parent_path();
  for (const fs::path& each : {folder, folder.parent_path()}) {
    if (is_present(each / ArchiveChoice::kCopy)) return each / ArchiveChoice::kCopy;
  }
  fail("{} is of a PyTorch model, whose {} is no longer beside it; give that model with --model", weights.string(),
       ArchiveChoice::kCopy);
}

}  // namespace

bool ArchiveChoice::has_trained(const fs::path& weights) { return load_metadata(weights).contains(kChecksumKey); }

void ArchiveChoice::add_flags(Flags& flags, std::vector<std::string> own_flags) {
  flags.or_file("--model", ".pt2", flag_, "A PyTorch model, from lockstep.export or torch.export.save");
  flags.toggle("--recompute", recompute_, true, "Keep fewer of its activations, and compute the others again");
  own_flags_ = std::move(own_flags);
  is_offered_ = true;
}

void ArchiveChoice::validate(const Flags& flags) const {
  if (recompute_ && !is_chosen()) fail("--recompute is for a PyTorch model, as in --model model.pt2");
  for (const std::string& flag : own_flags_) {
    if (is_chosen() && flags.given(flag)) fail("{} is for the built-in model, and cannot change {}", flag, file());
  }
}

void ArchiveChoice::locate(Flags& flags, const TrainOptions& options, Group& group) {
  if (!is_offered_) return;
  std::string expected;
  const bool is_given = flags.given("--model");
  if (!is_given && !options.init.empty()) expected = load_metadata(options.init)[kChecksumKey];
  source_ = group.on_first_rank([&]() -> std::string {
    const fs::path resumed = fs::path(options.out) / kCopy;
    if (is_given && (flag_.empty() || is_present(flag_))) return flag_;
    if (options.resume && is_present(resumed)) return resumed;
    return expected.empty() ? flag_ : copy_beside(options.init).string();
  });
  if (!source_.empty()) flags.set("--model", source_);
  validate(flags);
  if (source_.empty()) return;
  checksum_ = group.on_first_rank([&] { return checksum_of(source_); });
  if (!options.resume && !expected.empty() && checksum_ != expected) {
    fail("{} is not the model that {} was trained as; give that with --model", source_, options.init);
  }
}

std::set<std::string> ArchiveChoice::settle(TrainOptions& options) {
  if (is_offered_)
    options.identity["the model"] = is_chosen() ? "an archive with the checksum " + checksum_ : "built in";
  if (!is_chosen()) return {};
  options.metadata[kChecksumKey] = checksum_;
  options.metadata["lockstep.model"] = kCopy;  // Whichever of the two files this job has read.
  flag_ = fs::path(options.out) / kCopy;
  std::set<std::string> flags(own_flags_.begin(), own_flags_.end());
  flags.insert("--model");
  return flags;
}

void ArchiveChoice::keep_copy(const std::string& out, Group& group, bool may_replace) const {
  if (!is_chosen()) return;
  group.on_first_rank([&] {
    const fs::path copy = fs::path(out) / kCopy;
    if (is_present(copy) && (!may_replace || checksum_of(copy) == checksum_)) return "";
    fs::create_directories(out);
    replace_file(copy, read_file(source_));
    if (checksum_of(copy) != checksum_) fail("{} has changed since the run began; start again", source_);
    return "";
  });
}

}  // namespace lockstep

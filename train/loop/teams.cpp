#include "lockstep/train/loop/teams.hpp"

#include "lockstep/engine/batch_context.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kClaims = ".turns";

}  // namespace

Teams::Teams(const World& world, const FoldLayout& layout, std::string folder)
    : world_(world),
      layout_(layout),
      folder_(std::move(folder)),
      index_(std::min(world.rank() / layout.group_size, layout.groups)),
      own_(world.subworld(index_)) {}

std::string Teams::describe(int64_t runs, std::string_view noun) const {
  const int spare = world_.size() - layout_.groups * layout_.group_size;
  return fmt::format("{}, {} at a time, on {} each{}", counted(runs, noun), layout_.groups,
                     counted(layout_.group_size, "rank"),
                     spare > 0 ? fmt::format(", which leaves {} idle", counted(spare, "rank")) : "");
}

fs::path Teams::open_claims(size_t count) {
  if (folder_.empty() || layout_.groups == 1 || std::cmp_less_equal(count, layout_.groups)) return {};
  fs::path claims = fs::path(folder_) / kClaims / std::to_string(calls_++);
  world_.group()->on_first_rank([&] {
    fs::remove_all(claims.parent_path());
    fs::create_directories(claims);
    return "";
  });
  return std::ranges::count(gather(fs::is_directory(claims)), false) == 0 ? claims : fs::path();
}

void Teams::share_out(size_t count, const std::function<bool(size_t)>& work) {
  const fs::path claims = open_claims(count);
  const auto next_after = [&](size_t turn) -> size_t {
    if (claims.empty()) return turn + layout_.groups;
    return std::stoul(own_.group()->on_first_rank([&] {
      size_t next = std::max<size_t>(turn + 1, layout_.groups);
      // Only one can make a folder, on a network's file system too.
      while (next < count && !fs::create_directory(claims / std::to_string(next))) ++next;
      return std::to_string(next);
    }));
  };
  set_unplanned_stream(own_.rank());
  for (size_t turn = index_; index_ < layout_.groups && turn < count && work(turn);) turn = next_after(turn);
  set_unplanned_stream(world_.rank());
  if (claims.empty()) return;
  gather(true);  // No team looks for a turn after this.
  if (world_.rank() == 0) fs::remove_all(claims.parent_path());
}

}  // namespace lockstep

#include "lockstep/train/cli/region_flags.hpp"

#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

bool has(const data::Dataset* samples, const data::genome::Region& position) {
  for (int64_t i = 0; samples != nullptr && i < samples->size(); ++i) {
    if (const auto region = data::genome::region_in(samples->describe(i)); region && region->contains(position))
      return true;
  }
  return false;
}

}  // namespace

void RegionFlags::add_to(Flags& flags) {
  flags.path("--regions", file, "BED or narrowPeak file of the windows; its fourth column may be train, valid or test");
  flags.texts("--val-chromosomes", val_chromosomes, "LIST", "Validate on the windows of these");
  flags.texts("--test-chromosomes", test_chromosomes, "LIST", "Test on the windows of these");
  flags.text("--plot-window", plotted, "The report shows the window that has this base, as in chr1:5000");
}

Picture RegionFlags::picture(const App& app, const Task& task, AsTracks values, std::vector<std::string> names) const {
  report::TrackView view{std::move(values), std::move(names)};
  if (app.options().eval_every) view.round = "round";
  if (plotted.empty()) return report::track_picture(std::move(view));
  view.position = data::genome::parse_position(plotted, "--plot-window");
  if (!has(app.cross_validating() ? &task.train : task.validation, *view.position) && !has(task.test, *view.position)) {
    fail("--plot-window {} is in no window for validation or the test{}", plotted,
         task.validation != nullptr ? ", such as " + task.validation->describe(0) : "");
  }
  return report::track_picture(std::move(view));
}

}  // namespace lockstep

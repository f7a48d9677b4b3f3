#include "lockstep/train/report/reporter.hpp"

#include <algorithm>
#include <utility>

#include "lockstep/train/report/comparison.hpp"
#include "lockstep/train/report/page.hpp"

namespace lockstep {

void Reporter::write() {
  for (const auto& [role, collected] : std::exchange(undrawn_, {})) {
    if (const report::Markup svg = collected.draw(); !svg.source.empty()) folder_.write(role + ".svg", svg.source);
  }
  std::vector<report::Run> runs = report::read_runs(folder_.path());
  for (report::Run& run : runs) run.name = std::filesystem::path(run.name).filename();
  runs[0].name = "all folds";  // Names show only where there are several.
  folder_.write("report.html", report::page(folder_.path().string(), notes_, runs));
}

void Reporter::refresh() {
  const double start = kernels::host_seconds();
  if (start < next_refresh_) return;
  write();
  next_refresh_ = start + 50 * (kernels::host_seconds() - start);
}

std::string compare_runs(std::span<const std::string> folders) { return report::compare(folders).page; }

}  // namespace lockstep

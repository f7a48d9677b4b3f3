#include "lockstep/data/points/inventory.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "lockstep/data/files/copies.hpp"
#include "lockstep/data/points/las.hpp"
#include "lockstep/data/points/plot_table.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::points {
namespace {

namespace fs = std::filesystem;
using Column = std::map<std::string, double>;
/// Names, by what is to be said of them.
using Remarks = std::map<std::string, std::vector<std::string>>;

struct Scan {
  fs::path file;
  Split split;
};

std::string lower(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// By plot. A .las file is taken before the .laz that it may have come from.
std::map<std::string, Scan> find_scans(const InventoryOptions& options, Remarks& remarks) {
  const std::string& folder = options.plots;
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("cannot list the plots in {}: {}", folder, error.message());
  std::map<std::string, Scan> scans;
  for (const fs::path& file : std::set<fs::path>(begin(entries), end(entries))) {
    const std::string stem = file.stem(), ending = lower(file.extension());
    if ((ending != ".las" && ending != ".laz") || stem.starts_with('.')) continue;
    const size_t cut = stem.rfind('_');
    const auto word = std::find(kSplitNames.begin(), kSplitNames.end(), lower(stem.substr(cut + 1)));
    const bool has_split = cut != std::string::npos && word != kSplitNames.end();
    if (!has_split && !options.any_names) {
      remarks["left out for a name that does not end in _train, _val or _test"].push_back(file.filename());
      continue;
    }
    const Scan scan{file, has_split ? static_cast<Split>(word - kSplitNames.begin()) : kTest};
    Scan& known = scans.emplace(has_split ? stem.substr(0, cut) : stem, scan).first->second;
    if (lower(known.file.stem()) != lower(stem))
      fail("{} and {} are one plot; remove one", known.file.string(), file.string());
    if (ending == ".las") known = scan;
  }
  if (scans.empty() && options.any_names) fail("{} has no .las or .laz file", folder);
  if (scans.empty()) fail("{} has no file that is named like PLOT_train.las, PLOT_val.las or PLOT_test.las", folder);
  return scans;
}

/// The line that takes a z-score to its value.
struct Scale {
  double mean = 0, deviation = 1;
};

/// The mean and population deviation, or a deviation of one if all are equal.
Scale scale_of(const Column& values) {
  const auto count = static_cast<double>(values.size());
  double sum = 0, squares = 0;
  for (const auto& [plot, value] : values) sum += value;
  for (const auto& [plot, value] : values) squares += (value - sum / count) * (value - sum / count);
  const auto differs = [&](const auto& entry) { return entry.second != values.begin()->second; };
  return {sum / count, std::any_of(values.begin(), values.end(), differs) ? std::sqrt(squares / count) : 1};
}

/// Recovers the scale that the table's z-scores were made with, which may come from other plots than it has.
Scale scale_of(const PlotTable& table, const std::set<std::string>& kept, const std::string& column,
               const std::string& file) {
  const std::string part = target_name(column);
  Column all = table.numbers(column);
  std::erase_if(all, [&](const auto& entry) { return !kept.contains(entry.first); });
  if (all.empty()) return {};
  if (!table.has(part + "_z")) return scale_of(all);
  Column values = all, scores = table.numbers(part + "_z");
  std::erase_if(values, [&](const auto& entry) { return !scores.contains(entry.first); });
  std::erase_if(scores, [&](const auto& entry) { return !values.contains(entry.first); });
  if (values.empty()) return scale_of(all);
  const Scale given = scale_of(values), standard = scale_of(scores);
  const double deviation = given.deviation / standard.deviation, mean = given.mean - deviation * standard.mean;

  const auto miss = [&](const auto& entry) {
    return std::abs((entry.second - mean) / deviation - scores[entry.first]);
  };
  const auto worst = std::ranges::max_element(values, {}, miss);
  constexpr double kMostRounding = 0.1;
  if (miss(*worst) > kMostRounding) {
    fail("{0}, line {1}: {2}_z is not the z-score of {3}; correct it, or remove that column to have it computed", file,
         table.rows().at(worst->first)[0].line, part, column);
  }
  return {mean, deviation};
}

/// The biomass of each plot in the table. It is empty if a part is missing.
std::map<std::string, std::vector<float>> read_labels(const PlotTable& table, const std::vector<std::string>& columns) {
  std::map<std::string, std::vector<float>> labels;
  for (const auto& [plot, row] : table.rows()) labels[plot] = {};
  for (const std::string& column : columns) {
    for (const auto& [plot, value] : table.numbers(column)) labels[plot].push_back(static_cast<float>(value));
  }
  for (auto& [plot, biomass] : labels) {
    if (biomass.size() < columns.size()) biomass.clear();
  }
  return labels;
}

/// From the plots that are kept, so that a row of totals has no say.
void find_scales(const PlotTable& table, const InventoryOptions& options, Inventory& inventory) {
  std::set<std::string> kept;
  for (const std::vector<Plot>& plots : inventory.plots) {
    for (const Plot& plot : plots) kept.insert(plot.id);
  }
  for (const std::string& column : options.target_columns) {
    const Scale scale = scale_of(table, kept, column, options.labels);
    inventory.means.push_back(static_cast<float>(scale.mean));
    inventory.deviations.push_back(static_cast<float>(scale.deviation));
  }
}

void require_distinct(const std::vector<std::string>& columns) {
  if (columns.empty()) fail("`target_columns` needs at least one column");
  std::set<std::string> names;
  for (const std::string& column : columns) {
    if (column.empty()) fail("`target_columns` has an empty name");
    if (!names.insert(lower(target_name(column))).second) fail("`target_columns` has {} twice", target_name(column));
  }
}

void remark_on_units(const Plot& plot, Remarks& remarks) {
  const Position units = read_las_units(plot.file);
  if (units == Position{1, 1, 1}) return;
  const auto name = [](double metres) {
    return metres == 1 ? "metres" : std::abs(metres - 0.3048) < 1e-4 ? "feet" : fmt::format("units of {} m", metres);
  };
  remarks[fmt::format("turned into metres, from x and y in {} and z in {}", name(units[0]), name(units[2]))].push_back(
      plot.id);
}

/// The files of a split, to be compared with another's.
struct Stock {
  explicit Stock(const std::vector<Plot>& all) : plots(all) {
    for (const Plot& plot : plots) {
      names.push_back(plot.file.filename());
      sizes.push_back(static_cast<int64_t>(fs::file_size(plot.file)));
    }
  }
  Shelf shelf() const {
    return {names, sizes, [this](int64_t i) { return read_file(plots[i].file); }};
  }

  const std::vector<Plot>& plots;
  std::vector<std::string> names;
  std::vector<int64_t> sizes;
};

void remark_on_copies(const Inventory& inventory, Remarks& remarks) {
  const Stock train(inventory.plots[kTrain]);
  for (const auto& [split, role] : {std::pair(kValidation, "validation"), {kTest, "test"}}) {
    for (std::string& copy : find_copies(train.shelf(), Stock(inventory.plots[split]).shelf())) {
      remarks[fmt::format("in both the training and the {} data, which flatters the metrics", role)].push_back(
          std::move(copy));
    }
  }
}

}  // namespace

std::string target_name(const std::string& column) {
  const bool is_biomass = lower(column).ends_with(lower(kBiomassEnding));
  return column.substr(0, column.size() - (is_biomass ? kBiomassEnding.size() : 0));
}

Inventory take_inventory(const InventoryOptions& options) {
  require_distinct(options.target_columns);
  const std::optional<double> allowed = options.allowable_height_dif;
  if (options.height_dif.empty() == allowed.has_value())
    fail("give both `height_dif` and `allowable_height_dif`, or neither");
  Inventory inventory;
  Remarks remarks;
  const std::map<std::string, Scan> scans = find_scans(options, remarks);
  const auto table = options.labels.empty() ? std::nullopt : std::optional(PlotTable(options.labels));
  std::map<std::string, std::vector<float>> labels;
  if (table) labels = read_labels(*table, options.target_columns);
  for (const auto& [id, biomass] : labels) {
    if (!scans.contains(id)) remarks["left out for having no file in " + options.plots].push_back(id);
  }
  const Column differences = allowed ? PlotTable(options.height_dif).numbers("abs_dif_z") : Column();

  for (const auto& [id, scan] : scans) {
    if (allowed && differences.contains(id) && std::abs(differences.at(id)) > *allowed) {
      remarks[fmt::format("left out for a height difference over {} m", *allowed)].push_back(id);
    } else if (table && labels[id].empty()) {
      remarks["left out for having no label in " + options.labels].push_back(id);
    } else if (read_las_header(scan.file).points == 0) {
      remarks["left out for having no points"].push_back(id);
    } else if (read_las(scan.file, {.sound_only = true, .most = 1}).positions.empty()) {
      remarks["left out for having only points that are withheld or noise"].push_back(id);
    } else {
      if (allowed && !differences.contains(id))
        remarks["kept with no abs_dif_z in " + options.height_dif].push_back(id);
      inventory.plots[scan.split].push_back({id, scan.file, labels[id]});
      remark_on_units(inventory.plots[scan.split].back(), remarks);
    }
  }
  if (table) {
    find_scales(*table, options, inventory);
    remark_on_copies(inventory, remarks);
  }
  for (const auto& [remark, names] : remarks) {
    inventory.notes.push_back(
        fmt::format("{}: {} ({})", remark, counted(std::ssize(names), "plot"), list_some(names, names.size())));
  }
  return inventory;
}

}  // namespace lockstep::data::points

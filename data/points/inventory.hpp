#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Which lidar plots there are, and their biomass.
namespace lockstep::data::points {

inline const std::vector<std::string> kParts = {"bark", "branch", "foliage", "wood"};
inline const std::string kBiomassEnding = "_Mg_ha";

/// What the target in a table's column is called: the column's name, without kBiomassEnding.
std::string target_name(const std::string& column);

enum Split { kTrain, kValidation, kTest };
/// As file names spell them.
inline const std::vector<std::string> kSplitNames = {"train", "val", "test"};

struct Plot {
  std::string id;
  std::filesystem::path file;
  /// The value of each target column. Empty without labels.
  std::vector<float> biomass;
};

struct InventoryOptions {
  /// A folder of `<PlotID>_<split>.las` or .laz.
  std::string plots;
  /// Tables. Either may be left out.
  std::string labels, height_dif;
  /// In metres. It goes with `height_dif`.
  std::optional<double> allowable_height_dif;
  /// Whether a file whose name has no split is a test plot, with that name as its PlotID. Otherwise it is left out.
  bool any_names = false;
  /// Of `labels`.
  std::vector<std::string> target_columns = {"bark_Mg_ha", "branch_Mg_ha", "foliage_Mg_ha", "wood_Mg_ha"};
};

struct Inventory {
  /// By Split, in the order of their names.
  std::array<std::vector<Plot>, 3> plots;
  /// What turns each target into a z-score. Plots that are left out have no part in it.
  std::vector<float> means, deviations;
  /// Lines for the log, which name the plots that were left out, converted or copied.
  std::vector<std::string> notes;
};

/// Checks the header and the units of each file that it keeps.
Inventory take_inventory(const InventoryOptions& options);

}  // namespace lockstep::data::points

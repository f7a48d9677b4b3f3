#pragma once

#include "lockstep/train/metrics/sparse_confusion.hpp"
#include "lockstep/train/report/picture.hpp"

// The apps' pictures.
namespace lockstep::report {

/// For inputs, log rates and targets of (batch, tracks, bins). It shows the first track of each, over whichever of the
/// first windows has the most signal. The apps have the fuller `track_picture`.
Picture tracks_picture(int64_t bins);
/// For logits and labels. A class without a name shows its number.
Picture confusion_picture(int64_t classes);
Picture confusion_picture(int64_t classes, const std::vector<std::string>& names);
/// `counts` has a row for each true class.
Markup draw_confusion(std::span<const double> counts, int64_t classes);
/// With over 1,000 classes, neighbours share a square.
Markup draw_confusion_cells(const ConfusionCells& cells, int64_t classes, std::span<const std::string> names = {});
/// For outputs that rebuild inputs of this shape, (channels, height, width), with values from 0 to 1.
Picture reconstruction_picture(const Shape& image);
/// For outputs (batch, parts) that add up to a whole. It shows predicted against observed, for the whole and each part.
Picture parts_picture(const std::vector<std::string>& parts, const std::string& unit);
/// The same for columns that stand alone.
Picture columns_picture(const std::vector<std::string>& titles);

}  // namespace lockstep::report

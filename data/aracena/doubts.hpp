#pragma once

#include "lockstep/data/aracena/pairing.hpp"

// Likely mistakes that do not keep a run from going on. Each function gives a warning, or nothing.
namespace lockstep::data::aracena {

/// Of the files in a list, those that have none of the windows on that `side` of the pairs.
std::string unused_files(const TrackFile& files, std::span<const Pair> pairs, int64_t Pair::*side, bool by_table);
/// Each has a chromosome that the other lacks, and one of those goes by a name, as X may where the other has 23.
std::string unmatched_chromosomes(const TrackFile& reference, const TrackFile& targets);

}  // namespace lockstep::data::aracena

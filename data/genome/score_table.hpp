#pragma once

#include <fstream>

#include "lockstep/data/genome/variants.hpp"

namespace lockstep::data::genome {

/// A table of what variants do to tracks. It takes its name in `finish`, so a failure leaves no part of it behind.
class ScoreTable {
 public:
  /// Tracks that are `profiles` also get the Jensen-Shannon distance.
  ScoreTable(std::filesystem::path file, std::span<const std::string> tracks, bool profiles);
  ScoreTable(const ScoreTable&) = delete;
  ScoreTable& operator=(const ScoreTable&) = delete;
  ~ScoreTable();

  /// Both are (tracks, bins). If they are empty, the scores are NA.
  void add(const Variant& variant, std::span<const float> ref, std::span<const float> alt);
  void finish();

 private:
  void require_written() const;

  std::filesystem::path file_, temporary_;
  size_t tracks_;
  bool profiles_;
  std::ofstream out_;
};

}  // namespace lockstep::data::genome

// That the programs on Google Benchmark give a rate for each of their rows. The figures are not judged.

#include <regex>

#include "apps/app_fixture.hpp"

namespace lockstep::test {
namespace {

class Rates : public AppTest {
 protected:
  /// By name. Only one rank may print, or this would not be JSON.
  std::map<std::string, json> rows_of(const std::string& program, int ranks) const {
    const json report = json::parse(
        succeed(ranks, {program_folder() / "../bench" / program, "--benchmark_min_time=0", "--benchmark_format=json"}));
    std::map<std::string, json> rows;
    for (const json& row : report.at("benchmarks")) {
      EXPECT_GT(row.at("real_time"), 0) << row;
      rows[row.at("name")] = row;
    }
    return rows;
  }

  static bool has_label(const json& row, const char* pattern) {
    return std::regex_match(row.value("label", ""), std::regex(pattern));
  }
};

TEST_F(Rates, OfKernelsAreGivenBesideTheirCeiling) {
  const auto rows = rows_of("kernel_rates", 0);
  EXPECT_EQ(rows.size(), 31);
  for (const auto& [name, row] : rows) {
    const bool computes = name.starts_with("matmul") || name.starts_with("convolution");
    EXPECT_TRUE(has_label(row, computes ? R"([\d.]+ GFLOP/s, \d+% of [\d.]+)" : R"([\d.]+ GB/s, \d+% of [\d.]+)"))
        << row;
  }
}

TEST_F(Rates, OfTheLoaderCountSamplesAndTheirBytes) {
  const auto rows = rows_of("loader_rates", 0);
  EXPECT_EQ(rows.size(), 5);
  for (const auto& [name, row] : rows) EXPECT_GT(row.at("items_per_second"), 0) << name;
  const json& digits = rows.at("images/idx/real_time");
  EXPECT_NEAR(digits.at("bytes_per_second").get<double>() / digits.at("items_per_second").get<double>(),
              4 * (28 * 28 + 1), 0.01);
}

TEST_F(Rates, OfSumsAreGivenForEachSizeAndType) {
  const auto rows = rows_of("allreduce_sizes", 2);
  for (const char* name : {"float32/256/manual_time", "float16/67108864/manual_time"})
    EXPECT_TRUE(rows.contains(name)) << name;
  for (const auto& [name, row] : rows) EXPECT_TRUE(has_label(row, R"([\d.]+ GB/s on the bus)")) << row;
}

}  // namespace
}  // namespace lockstep::test

#include "lockstep/data/aracena/dataset.hpp"
#include "lockstep/data/aracena/pairing.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"

#include "support/samples.hpp"

namespace lockstep::test {
namespace {

namespace aracena = data::aracena;
using Floats = std::vector<float>;

/// Two files of 2 bins and 4 tracks, whose values spell out bin, track and region. The reference has regions 0 to 4,
/// and the targets have 3, 0 and 4.
class Aracena : public testing::Test {
 protected:
  Aracena() {
    write(options.reference = folder / "reference.h5", "ref_epigenome", {0, 1, 2, 3, 4});
    write(options.targets = folder / "targets.h5", "targets", {3, 0, 4});
  }

  static void write(const std::string& file, const std::string& name, const std::vector<int64_t>& positions) {
    Floats signal;
    for (const int64_t base : {0, 10, 20, 30, 100, 110, 120, 130}) {
      for (const int64_t position : positions) signal.push_back(static_cast<float>(base + position));
    }
    std::vector<int64_t> regions(positions.size(), 1);
    for (const int64_t end : {0, 1}) {
      for (const int64_t position : positions) regions.push_back(256 * (position + end));
    }
    const int64_t count = std::ssize(positions);
    data::write_hdf5(file,
                     {{name, Tensor::from(signal, {2, 4, count})}, {"regions", Tensor::from(regions, {1, 3, count})}});
  }

  /// The reference and target index of each pair, in turn.
  std::vector<int64_t> pairs_in(const std::string& table, const std::string& individual = "E1") const {
    replace_file(folder / "map.csv", table);
    const aracena::TrackFile reference(options.reference, "ref_epigenome"), targets(options.targets, "targets");
    std::vector<int64_t> flat;
    for (const auto pair : pair_by_table(folder / "map.csv", individual, reference, targets)) {
      flat.insert(flat.end(), {pair.reference, pair.target});
    }
    return flat;
  }

  TemporaryFolder folder;
  aracena::Options options;
};

TEST_F(Aracena, ReadsTheChosenTracksWithAndWithoutACache) {
  options.input_tracks = "3,0-1";
  options.target_tracks = "2";
  options.scale = 2;
  for (const int64_t cache_bytes : {0, 1 << 20}) {
    options.cache = cache_of(cache_bytes);
    const aracena::Splits splits = aracena::open(options);
    ASSERT_EQ(splits.train->size(), 3);
    ASSERT_EQ(splits.train->input().shape, (Shape{3, 2}));
    const Tensor inputs = Tensor::empty({2, 3, 2}, channels_last_order(3), {}, DType::kFloat32);
    const Tensor targets = Tensor::empty({2, 1, 2});
    splits.train->read({std::vector<int64_t>{2, 0}}, inputs, targets);
    EXPECT_EQ(inputs.to_vector(), (Floats{68, 268, 8, 208, 28, 228, 60, 260, 0, 200, 20, 220}));
    EXPECT_EQ(targets.to_vector(), (Floats{48, 248, 40, 240}));
  }
}

TEST_F(Aracena, ReadsTheSameFromManyFilesAndWithReversedAxes) {
  options.input_tracks = "1,3";
  const auto inputs = [&] { return read_samples(*aracena::open(options).train, {2, 0, 1}).inputs.to_vector(); };
  const Floats expected = inputs();
  const auto flipped = [&](const std::string& name) {
    return permute(read_array(folder / "reference.h5", name), {2, 1, 0});
  };
  data::write_hdf5(options.reference = folder / "r.h5",
                   {{"ref_epigenome", flipped("ref_epigenome")}, {"regions", flipped("regions")}});
  EXPECT_EQ(inputs(), expected);
  data::write_hdf5(options.reference, {{"ref_epigenome", flipped("ref_epigenome")},
                                       {"regions", read_array(folder / "reference.h5", "regions")}});
  EXPECT_TRUE(fails_with(inputs, {"shape (5, 4, 2)", "MATLAB and R"}));
  write(folder / "part9.h5", "ref_epigenome", {0, 1, 2});
  write(folder / "part10.h5", "ref_epigenome", {3, 4});
  options.reference = folder / "part*.h5";
  EXPECT_EQ(inputs(), expected);
}

TEST_F(Aracena, ReadsFloat16InCompressedChunks) {
  const data::Hdf5Array array(program_folder() / "golden" / "float16.h5", "values");
  EXPECT_EQ(array.header().chunk, (Shape{2, 2, 3}));
  EXPECT_EQ(array.read<float>({{0, 2}, {1}, {0, 3, 4}}), (Floats{-3.75, -3, -2.75, 6.25, 7, 7.25}));
}

TEST_F(Aracena, HoldsOutAFractionForValidation) {
  options.val_fraction = 0.3;
  const aracena::Splits splits = aracena::open(options);
  ASSERT_EQ(splits.train->size(), 2);
  ASSERT_EQ(splits.validation->size(), 1);
  for (const int64_t index : {0, 1}) EXPECT_NE(splits.train->describe(index), splits.validation->describe(0));
  options.val_fraction = 0.01;
  EXPECT_TRUE(fails_with([&] { aracena::open(options); }, {"leaves none for validation"}));
}

TEST_F(Aracena, ReadsTablesAsPeopleSaveThem) {
  std::string utf16 = "\xff\xfe";
  for (const char letter : std::string("\ta\tb\r\nref-epigenome\t0\t4\r\nE1\t1\t2\r\n")) utf16 += {letter, '\0'};
  const std::vector<std::string> tables = {
      ",a,b,c\nref-epigenome,0.0,2.0,4.0\nE0,,1.0,\nE1,1.0,,2.0\n",
      "\xef\xbb\xbf;a;b;c\r\nref-epigenome;0,0;2,0;4,0\r\nE1;1,0;NA;2,0",
      "Regions, for training\n\n\"a\",\"b\"\n\"Ref-Epigenome\", 0 ,4\n,,\n e1 ,1,\"2\"\n",
      "region,ref-epigenome,E1\na,0,1\nb,2,NaN\nc,4,2\n",
      "ref-epigenome\tE1\ra\t0\t1\rc\t4\t2\r",
      "a,b,\n0,4,ref-epigenome\n1,2,E1\n",
      "\"ref.epigenome\" \"E1\"\n\"a\" 0 1\n\"b\" 2 NA\n\"c\" 4 2\n",
      ",a,b,notes\nref_epigenome,0,4,checked\nE1,1,2,not yet\n",
      utf16,
  };
  for (const std::string& table : tables) EXPECT_EQ(pairs_in(table), (std::vector<int64_t>{0, 1, 4, 2})) << table;
  EXPECT_EQ(pairs_in(tables[1], ""), (std::vector<int64_t>{0, 1, 4, 2}));
}

TEST_F(Aracena, SaysWhatIsWrongWithATable) {
  const auto read = [&](const std::string& rows) {
    return [=, this] { pairs_in(",a,b\nref-epigenome,0,4\n" + rows); };
  };
  EXPECT_TRUE(fails_with(read("E2,1,2\nE3,1,2\n"), {"map.csv has no individual E1", "E2, E3"}));
  EXPECT_TRUE(fails_with(read("E1,1,3\n"), {"line 3, column 3", "index 3 is out of range", "0 to 2"}));
  EXPECT_TRUE(fails_with(read("E1,-1,2\n"), {"index -1 is out of range"}));
  EXPECT_TRUE(fails_with(read("E1,1.5,2\n"), {"'1.5' is not a whole number"}));
  EXPECT_TRUE(fails_with(read("E1,\"1,000\",2\n"), {"line 3, column 2", "may mean 1000 or 1,"}));
  EXPECT_TRUE(fails_with(read("E1,one,2\n"), {"'one' is not a whole number"}));
  EXPECT_TRUE(fails_with(read("E1,0,2\n"), {"chr1:768-1024", "chr1:0-256"}));
  EXPECT_TRUE(fails_with(read("E1,1\n"), {"line 3 has 2 cells"}));
  EXPECT_TRUE(fails_with(read("E1,1,2\nE1,1,2\n"), {"twice, on lines 3 and 4"}));
  EXPECT_TRUE(fails_with(read("E1,\"1,2\n"), {"line 3", "never closed"}));
  EXPECT_TRUE(fails_with([&] { pairs_in("a,b\n"); }, {"no row named ref-epigenome"}));
  std::string wide = "ref-epigenome", tall;
  for (int i = 0; i < 20'000; ++i) {
    wide += ",a";
    tall += "\n1";
  }
  EXPECT_TRUE(fails_with([&] { pairs_in(wide + tall); }, {"map.csv is too ragged", "20001 columns"}));
}

TEST_F(Aracena, SaysWhatIsWrongWithAFileOrAList) {
  const auto open = [&] { aracena::open(options); };
  options.input_tracks = "1,x";
  EXPECT_TRUE(fails_with(open, {"`input_tracks`", "'x' is not a track"}));
  const std::string whole = read_file(options.targets);
  replace_file(options.targets, whole.substr(0, whole.size() - 10));
  options.input_tracks = "0";
  EXPECT_TRUE(fails_with(open, {"targets.h5", "truncated"}));
  replace_file(options.targets, "not HDF5");
  EXPECT_TRUE(fails_with(open, {"targets.h5 as HDF5", "signature"}));
  data::write_hdf5(options.targets, {{"targets", Tensor::zeros({3, 4, 2})}, {"regions", Tensor::zeros({1, 3, 3})}});
  EXPECT_TRUE(fails_with(open, {"regions of", "(1, 3, 2) is needed", "(bins, tracks, windows)"}));
}

}  // namespace
}  // namespace lockstep::test

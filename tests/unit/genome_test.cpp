// FASTA, BED, bigWig and VCF files, as they come.

#include <zlib.h>

#include <cmath>

#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/genome/holdout.hpp"
#include "lockstep/data/genome/track_files.hpp"
#include "lockstep/data/genome/windows.hpp"
#include "lockstep/engine/files.hpp"

#include "support/genome_files.hpp"

namespace lockstep::test {
namespace {

namespace genome = data::genome;
using data::Split;
using genome::Region;
using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

class GenomeFiles : public testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& text) const {
    replace_file(folder / name, text);
    return folder / name;
  }
  std::string write_gzip(const std::string& name, const std::string& text) const {
    gzFile file = gzopen((folder / name).c_str(), "wb");
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return folder / name;
  }
  std::shared_ptr<genome::Genome> open(const std::string& file) const {
    return std::make_shared<genome::Genome>(file, tiles, *cache);
  }
  static std::string letters(const genome::Genome& all, const std::string& name, int64_t start, int64_t end) {
    std::string text(end - start, ' ');
    all.read(all.chromosomes().at(name, "the test"), start, text);
    return text;
  }
  std::vector<Region> regions(const std::string& file) const { return read_bed(file, small->chromosomes(), *cache); }
  Texts described(const std::string& file) const {
    Texts all;
    for (const Region& each : regions(file)) all.push_back(each.centred(4).str() + (each.is_minus ? "-" : "+"));
    return all;
  }
  Floats bins(const std::string& list, const genome::TrackOptions& options, const Region& region, size_t count) const {
    Floats values(count);
    genome::Signals(list_tracks(list, options), tiles).read(0, region, values);
    return values;
  }

  TemporaryFolder folder;
  std::string warnings;
  std::shared_ptr<data::Cache> cache =
      std::make_shared<data::Cache>(data::CacheOptions{.warn = [this](std::string_view line) { warnings += line; }});
  std::shared_ptr<genome::TileCache> tiles = std::make_shared<genome::TileCache>(1 << 20);
  std::shared_ptr<genome::Genome> small =
      open(write("small.fa", ">chr1 first\r\nACgt\r\nNRAC\r\nGG\r\n>chrM\r\nTTTT\r\n"));
};

TEST_F(GenomeFiles, FastaReadsAlikePlainOrPackedAndGetsNoIndexBesideIt) {
  EXPECT_EQ(letters(*small, "1", -2, 12), "NNACGTNRACGGNN");
  EXPECT_EQ(letters(*small, "MT", 0, 4), "TTTT");
  EXPECT_FALSE(std::filesystem::exists(folder / "small.fa.fai"));
  const std::string plain = letters(*open(golden_genome("genome.fa")), "chr2", 0, 90);
  EXPECT_EQ(letters(*open(golden_genome("genome.fa.gz")), "chr2", 0, 90), plain);
  EXPECT_EQ(letters(*open(write("alone.fa.gz", read_file(golden_genome("genome.fa.gz")))), "chr2", 0, 90), plain);
  EXPECT_EQ(warnings, "");
}

TEST_F(GenomeFiles, FastaThatCannotBeReadSaysWhy) {
  write("edited.fa.fai", "chr1\t4\t6\t4\t5\n");
  EXPECT_EQ(letters(*open(write("edited.fa", ">chr1 longer\nACGT\n")), "chr1", 0, 4), "ACGT");
  EXPECT_TRUE(contains(warnings, {"edited.fa.fai does not fit"}));
  EXPECT_TRUE(fails_with([&] { open(write_gzip("a.fa.gz", ">a\nAC\n")); }, {"bgzip"}));
  EXPECT_TRUE(fails_with([&] { open(write("b.fa", ">a\nAC\nACGT\nA\n")); }, {"differ in length"}));
  EXPECT_TRUE(fails_with([&] { open("http://localhost/a.fa"); }, {"only local files"}));
  EXPECT_TRUE(fails_with([&] { genome::BigWig::open("http://localhost/a.bw"); }, {"only local files"}));
}

TEST_F(GenomeFiles, BedReadsAlikeHoweverItIsSaved) {
  const Texts expected = {"chr1:1-5+", "chrM:0-4-"};
  const std::string clean = "chr1\t0\t6\ta\t0\t+\nchrM\t0\t4\tb\t0\t-\n";
  for (const std::string& text :
       {clean, "track name=\"x y\"\nbrowser position chr1:1-2\n# note\n\n" + clean,
        std::string("\ufeff1\t0\t6\ta\t0\t.\r\nMT\t0\t4\tb\t0\t-"),
        std::string("chrom start end name score strand\nchr1  0 6e0 a 0 +\nchrM 0 4 b 0 -\n")}) {
    EXPECT_EQ(described(write("a.bed", text)), expected) << text;
    EXPECT_EQ(described(write_gzip("a.bed.gz", text)), expected) << text;
  }
  EXPECT_EQ(described(write("a.narrowPeak", "chr1\t2\t9\t.\t0\t.\t1\t1\t1\t6\nchr1\t2\t8\t.\t0\t.\t1\t1\t1\t-1\n")),
            (Texts{"chr1:6-10+", "chr1:3-7+"}));
}

TEST_F(GenomeFiles, BedThatDoesNotFitSaysWhy) {
  for (const auto& [text, cause] : {std::pair{"chr2\t0\t4\n", "line 1: there is no chromosome chr2"},
                                    {"chr1\t0\t4\nchr1\t50\t60\n", "different assemblies"},
                                    {"chr1\t4\t2\n", "ends before it starts"},
                                    {"chr1\t-1\t2\n", "whole number"},
                                    {"chr1,0,4\n", "tabs between"},
                                    {"chr1\t0\t4\ttrain\nchr1\t4\t8\tvaild\n", "line 2: the fourth column"},
                                    {"# nothing\n", "no regions"}}) {
    EXPECT_TRUE(fails_with([&, text = text] { regions(write("a.bed", text)); }, {cause}));
  }
}

TEST(GenomeRegions, AreCoveredOutwardsFromTheMiddle) {
  Texts parts;
  for (const Region& part : Region{"a", 3, 14}.covered_by(4)) parts.push_back(part.str());
  EXPECT_EQ(parts, (Texts{"a:2-6", "a:6-10", "a:10-14"}));
  EXPECT_EQ(genome::region_in("HLA:1:-5-7 of A")->str(), "HLA:1:-5-7");
  EXPECT_FALSE(genome::region_in("sample 3"));
}

TEST_F(GenomeFiles, HoldsOutChromosomesAndFindsOverlaps) {
  std::vector<Region> all = {{"chr1", 0, 10}, {"chr1", 12, 20, false, Split::kValidation}, {"chr2", 0, 10}};
  EXPECT_EQ(overlaps(all, Split::kValidation, 2), "");
  EXPECT_TRUE(contains(overlaps(all, Split::kValidation, 3), {"once shifted", "chr1:12-20"}));
  hold_out(all, {.test_chromosomes = {"2"}}, *cache);
  EXPECT_EQ(all[2].split, Split::kTest);
  EXPECT_TRUE(fails_with([&] { hold_out(all, {{"chr3"}}, *cache); }, {"no window is on chr3"}));
  EXPECT_TRUE(fails_with([&] { hold_out(all, {{"chr1"}}, *cache); }, {"none for training"}));
  EXPECT_TRUE(fails_with([&] { hold_out(all, {{"chr2"}, {"2"}}, *cache); }, {"both"}));
}

TEST_F(GenomeFiles, BinsPoolBasesOfWhichTheMissingAreZero) {
  using enum genome::Pooling;
  write_bigwig(folder / "a.bw", "1", {1, 0, 3, 8, 0, 0, 5, 0, 0, 2});
  const Region region{"chr1", -4, 12};
  EXPECT_EQ(bins(folder / "a.bw", {kSum}, region, 4), (Floats{0, 12, 5, 2}));
  EXPECT_EQ(bins(folder / "a.bw", {kMean}, region, 4), (Floats{0, 3, 1.25, 0.5}));
  EXPECT_EQ(bins(folder / "a.bw", {kMax}, region, 4), (Floats{0, 8, 5, 2}));
  EXPECT_EQ(bins(folder / "a.bw", {kMedian}, region, 4), (Floats{0, 2, 0, 0}));
}

TEST_F(GenomeFiles, ATableOfTargetsHasTwoConventions) {
  write_bigwig(folder / "a.bw", "1", {0.5, 1, 10, 14, 900, 900});
  const std::string table = write(
      "targets.txt",
      "\tidentifier\tfile\tclip\tclip_soft\tscale\tsum_stat\tstrand_pair\r\n0\tA\ta.bw\t9\t4\t2\tsum_sqrt\t0\r\n");
  EXPECT_TRUE(close(bins(table, {}, {"1", 0, 6}, 3), {1, 3 + std::sqrt(3), 9}, 1e-6));
  EXPECT_TRUE(close(bins(table, {.convention = genome::Convention::kBorzoi}, {"1", 0, 6}, 3),
                    {2 * std::pow(1.5, 0.75), 2 * (4 + std::sqrt(std::pow(24, 0.75) - 4)), 18}, 1e-6));
  const auto tracks =
      genome::list_tracks(write("pairs.txt", "\tFile\tStrand Pair\n7\ta.bw\t9\n8\tb.bw\t8\n9\tc.bw\t7\n"), {});
  EXPECT_EQ((std::vector{tracks[0].partner, tracks[1].partner, tracks[2].partner}), (std::vector<size_t>{2, 1, 0}));
  EXPECT_TRUE(
      fails_with([&] { genome::list_tracks(write("b.txt", "file\tsum_stat\na.bw\tmode\n"), {}); }, {"line 2", "mode"}));
  EXPECT_TRUE(fails_with([&] { genome::list_tracks("a.bw,b.bw,c.bw", {.stranded = true}); }, {"in pairs"}));
}

TEST_F(GenomeFiles, BigWigThatDoesNotFitSaysWhy) {
  const auto check = [&](const std::string& chromosome, const Floats& values) {
    write_bigwig(folder / "a.bw", chromosome, values);
    const genome::Signals signals(genome::list_tracks(folder / "a.bw", {}), tiles);
    signals.require_fit(std::vector<Region>{{"chrM", 0, 4}}, small->chromosomes(), *cache);
    signals.require_within(1, 1);
  };
  check("MT", {1, 0, 0, 1});
  EXPECT_TRUE(fails_with([&] { check("M", {1, 1, 1}); }, {"4 bases", "but 3", "different assemblies"}));
  EXPECT_TRUE(fails_with([&] { check("NC_012920", {1, 1, 1, 1}); }, {"has only NC_012920"}));
  EXPECT_TRUE(fails_with([&] { check("M", {-1, 0, 0, 0}); }, {"negative", "scale of -1"}));
  EXPECT_TRUE(fails_with([&] { check("M", {2, 0, 0, 0}); }, {"can come to 2"}));
  const std::string whole = read_file(golden_genome("plus.bw"));
  EXPECT_TRUE(fails_with([&] { genome::BigWig::open(write("b.bw", whole.substr(0, 300))); }, {"cut short"}));
  EXPECT_TRUE(fails_with([&] { genome::BigWig::open(write("c.bw", "chr1\t0\t5\t1\n")); }, {"not a bigWig"}));
}

TEST_F(GenomeFiles, VcfCountsFromOneAndMustAgreeWithTheGenome) {
  const auto read = [&](const std::string& text) { return read_vcf(write("a.vcf", text), *small, *cache); };
  const auto variants = read("#CHROM\tPOS\tID\tREF\tALT\n1\t2\ta\tCg\tC,<DEL>\n1\t6\t.\tG\tT\n1\t1\t.\tA\t.\n");
  ASSERT_EQ(variants.size(), 3);
  EXPECT_FALSE(variants[1].is_spelled_out());
  EXPECT_TRUE(contains(warnings, {"<DEL>"}));
  EXPECT_TRUE(fails_with([&] { read("chr1\t1\t.\tC\tT\n"); }, {"REF is C at chr1:1", "has A", "another assembly"}));
  EXPECT_TRUE(fails_with([&] { read("##contig=<ID=1,length=11>\n1\t1\t.\tA\tT\n"); }, {"different assemblies"}));
  EXPECT_TRUE(fails_with([&] { read("1\t1\t.\tA\t-\n"); }, {"the base before"}));
}

TEST_F(GenomeFiles, AugmentedWindowsKeepBasesAndTracksTogether) {
  // The first track marks each A, and its partner each T. That holds on both strands, wherever a window lies.
  const auto bases = open(golden_genome("genome.fa.gz"));
  const std::string sequence = letters(*bases, "chr2", 0, 90);
  for (const char letter : {'A', 'T'}) {
    Floats marks;
    for (const char each : sequence) marks.push_back(each == letter ? 1 : 0);
    write_bigwig(folder / (letter + std::string(".bw")), "chr2", marks);
  }
  const auto signals =
      std::make_shared<genome::Signals>(genome::list_tracks(folder / "?.bw", {.stranded = true}), tiles);
  genome::Windows windows({bases, signals, cache}, {.bases = 11, .tracks = 2, .bins = 6}, {{.shape = {2, 6}}},
                          {{{"chr2", 2, 8}}}, {.shift = 5, .reverse_complement = true});
  const auto read = [&](int64_t count, int64_t first_place) {
    const data::Rows rows = data::Rows::empty(windows.fields(), count, Device::cpu());
    rows.read(windows, windows.fields(), {std::vector<int64_t>(count), 1, 2, first_place});
    return std::pair(rows.tensors[0].to_vector(), rows.tensors[1].to_vector());
  };
  const auto [inputs, targets] = read(200, 0);
  std::set<Floats> distinct;
  for (size_t row = 0; row < 200; ++row) {
    distinct.emplace(&inputs[44 * row], &inputs[44 * row] + 44);
    for (size_t bin = 0; bin < 6; ++bin) {
      ASSERT_EQ(targets[12 * row + bin], inputs[44 * row + 2 + bin]);
      ASSERT_EQ(targets[12 * row + 6 + bin], inputs[44 * row + 33 + 2 + bin]);
    }
  }
  EXPECT_EQ(distinct.size(), 22);
  EXPECT_EQ(read(1, 199).first, Floats(inputs.end() - 44, inputs.end()));
}

TEST_F(GenomeFiles, OverlappingPredictionsAreAveraged) {
  genome::TrackFiles files(folder / "p.bw", Texts{"a", "b/c"}, small->chromosomes());
  files.add({"chr1", 7, 11}, Floats{3, 5, 1, 1});
  files.add({"chrM", -1, 3}, Floats{6, 7, 1, 1});
  files.add({"chr1", 4, 8}, Floats{1, 2, 1, NAN});
  EXPECT_EQ(files.finish(), (Texts{folder / "p.a.bw", folder / "p.b_c.bw"}));
  EXPECT_EQ(read_bigwig(folder / "p.a.bw", "chr1", 3, 10), (Floats{0, 1, 1, 2, 2.5, 3, 5}));
  EXPECT_EQ(read_bigwig(folder / "p.a.bw", "chrM", 0, 4), (Floats{6, 7, 7, 0}));
  EXPECT_EQ(read_bigwig(folder / "p.b_c.bw", "chr1", 4, 9), (Floats{1, 1, 0, 1, 1}));
  EXPECT_TRUE(fails_with([&] { genome::TrackFiles(folder / "p.a.bw", Texts{"a"}, small->chromosomes()); }, {"p.a.bw"}));
}

}  // namespace
}  // namespace lockstep::test

// From a genome's own files to tracks and scores, against what golden/make_genome.py got from PyTorch.

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/hdf5/array.hpp"
#include "lockstep/data/text/table.hpp"
#include "lockstep/train/metrics/correlation.hpp"

#include "apps/imported.hpp"
#include "support/genome_files.hpp"

namespace lockstep::test {
namespace {

const Words kTrain = app("lockstep") + Words{"train", "--device=cpu"};
const Words kPredict = app("lockstep") + Words{"predict", "--device=cpu"};
const Words kOneStep = {"--epochs=1", "--global-batch-size=7", "--optimizer=sgd", "--momentum=0", "--lr=0.1"};

class Sequences : public Imported {
 protected:
  Sequences() { replace_file(folder / "x.bed", "X\t20\t36\nX\t54\t70\n"); }

  static Words files() {
    return {"--genome",
            golden_genome("genome.fa.gz"),
            "--regions",
            golden_genome("regions.bed"),
            "--stranded",
            "--tracks",
            golden_genome("plus.bw") + "," + golden_genome("minus.bw")};
  }
  static std::vector<double> expected(const std::string& name) {
    const std::vector<float> values = load_safetensors(golden_genome("expected.safetensors")).at(name).to_vector();
    return {values.begin(), values.end()};
  }
  /// As (windows, tracks, bins).
  std::vector<float> tracks_in(const std::string& stem, size_t bin_size = 1) const {
    std::vector<float> all;
    for (const int64_t start : {20, 54}) {
      for (const char* track : {".plus.bw", ".minus.bw"}) {
        const std::vector<float> bases = read_bigwig(folder / (stem + track), "chrX", start, start + 16);
        for (size_t base = bin_size - 1; base < bases.size(); base += bin_size) all.push_back(bases[base]);
      }
    }
    return all;
  }
};

TEST_F(Sequences, AProfileAndACountGivePyTorchsTracksAndScores) {
  succeed(3, kTrain + model("profile") + files() + kOneStep + Words{"--plot-window=2:45", "--out=run"});
  const json metrics = summary("run")["metrics"];
  EXPECT_NEAR(metrics.at("val_profile_loss"), expected("profile_loss")[0], 1e-4);
  EXPECT_NEAR(metrics.at("val_count_pearson"), expected("count_pearson")[0], 1e-4);
  EXPECT_TRUE(metrics.contains("test_profile_loss"));
  EXPECT_TRUE(contains(text("run/validation.svg"), {"plus, chr2:40-56", "minus, chr2:40-56"}));

  succeed(2, kPredict + Words{"run", "--regions=x.bed", "--out=p.bw"});
  EXPECT_TRUE(close(tracks_in("p"), expected("tracks"), 1e-5));
  succeed(3, kPredict + Words{"--both-strands", "run", "--regions=x.bed", "--out=p.h5", "--global-batch-size=3"});
  EXPECT_TRUE(close(data::Hdf5Array(folder / "p.h5", "predictions").read_all<float>(), expected("both_strands"), 1e-5));

  succeed(2, kPredict + Words{"run", "--variants", golden_genome("variants.vcf"), "--out=scores.tsv"});
  EXPECT_TRUE(
      text("scores.tsv").starts_with("chrom\tpos\tid\tref\talt\tplus_diff\tplus_log2_ratio\tplus_jsd\tminus_diff"));
  const data::Table table = data::read_table(folder / "scores.tsv");
  std::vector<float> scores;
  for (size_t row = 1; row < table.size(); ++row) {
    for (const data::Cell& cell : std::span(table[row]).subspan(5)) scores.push_back(std::stof(cell.text));
  }
  EXPECT_TRUE(close(scores, expected("scores"), 1e-4));
}

TEST_F(Sequences, AModelMayHaveItsBasesAndBinsFirst) {
  succeed(2, kTrain + model("binned") + files() + kOneStep + Words{"--loss=poisson", "--bin-size=4", "--out=run"});
  EXPECT_NEAR(summary("run")["metrics"].at("val_pearson"), expected("binned_pearson")[0], 1e-4);
  succeed(0, kPredict + Words{"run", "--regions=x.bed", "--out=p.bw"});
  EXPECT_TRUE(close(tracks_in("p", 4), expected("binned_tracks"), 1e-5));
}

TEST_F(Sequences, AugmentationIsTheSameOnAnyRanksAndAfterAResume) {
  const Words job = kTrain + model("profile") + files() +
                    Words{"--shift=3", "--reverse-complement", "--global-batch-size=4", "--optimizer=sgd"};
  succeed(0, job + Words{"--epochs=4", "--out=one"});
  succeed(3, job + Words{"--epochs=2", "--out=three"});
  succeed(2, kTrain + Words{"--resume", "--epochs=4", "--out=three"});
  EXPECT_TRUE(close(weights("three"), weights("one"), 1e-5));
  EXPECT_TRUE(contains(text("one/validation.svg"), {"epoch 1<", "predicted"}));
  expect_one_error(launch(folder, 0, job + Words{"--shift=2", "--resume", "--epochs=5", "--out=one"}),
                   {"--shift was 3"});
}

TEST_F(Sequences, WhatDoesNotFitIsRefused) {
  const Words job = kTrain + files() + Words{"--out=run"};
  const auto refuses = [&](const Words& words, const Words& pieces) {
    expect_one_error(launch(folder, 0, words), pieces);
  };
  refuses(job + model("digits") + Words{"--loss=mse"}, {"one-hot bases", "(1, 6, 6)"});
  refuses(job + model("binned") + Words{"--loss=mse", "--bin-size=7"}, {"24 bases", "cannot be 7"});
  refuses(job + model("profile") + Words{"--plot-window=chr1:5"}, {"no window for validation"});
  refuses(job + model("profile") + data(), {"--data", "cannot go with --genome"});
  refuses(kTrain + model("classifier") + data() + Words{"--shift=2"}, {"--shift needs --genome"});
}

class AracenaTracks : public AppTest {
 protected:
  static constexpr int64_t kWindow = 8 * 128, kWindows = 12;

  /// The example's first tracks, also as bigWig files. Its windows lie end to end on chr1.
  AracenaTracks() {
    data::aracena::write_example(folder.path(), {.bins = 8, .train_windows = kWindows - 2, .validation_windows = 2});
    for (const auto& [stem, name] :
         {std::pair<std::string, std::string>{"reference", "ref_epigenome"}, {"targets", "targets"}}) {
      const auto values = data::Hdf5Array(folder / (stem + ".h5"), name)
                              .read<float>({data::index_range(0, 8), {0}, data::index_range(0, kWindows)});
      const auto places = data::Hdf5Array(folder / (stem + ".h5"), "regions").read_all<int64_t>();
      std::vector<float> bases(kWindows * kWindow);
      for (int64_t i = 0; i < std::ssize(values); ++i)
        std::fill_n(&bases[places[kWindows + i % kWindows] + 128 * (i / kWindows)], 128, values[i]);
      write_bigwig(folder / (stem + ".bw"), "1", bases);
    }
    std::string bed;
    for (int64_t i = 0; i < kWindows; ++i)
      bed += fmt::format("chr1\t{}\t{}\t{}\n", i * kWindow, (i + 1) * kWindow, i < kWindows - 2 ? "train" : "valid");
    replace_file(folder / "regions.bed", bed);
  }

  const Words cnn =
      app("aracena_cnn") + Words{"--device=cpu", "--epochs=2", "--optimizer=sgd", "--global-batch-size=6", "--sync-bn"};
  const Words arrays = {"--reference=reference.h5", "--mapping=train.csv", "--val-mapping=valid.csv"};
};

TEST_F(AracenaTracks, BigWigFilesGiveWhatArraysDo) {
  succeed(0, cnn + arrays + Words{"--targets=targets.h5", "--out=arrays"});
  for (const Words& files : {Words{"--reference=reference.bw", "--targets=targets.bw", "--out=both"},
                             Words{"--reference=reference.h5", "--targets=targets.bw", "--out=targets"},
                             Words{"--reference=reference.bw", "--targets=targets.h5", "--out=inputs"}}) {
    succeed(2, cnn + files + Words{"--regions=regions.bed"});
    EXPECT_TRUE(close(weights(files[2].substr(6)), weights("arrays"), 1e-4)) << files[2];
  }
  const json metrics = summary("both")["metrics"];
  EXPECT_EQ(metrics.at("val_pearson_track_targets"), metrics.at("val_pearson_track_0"));
  const auto input = read_bigwig(folder / "reference.bw", "1", 10 * kWindow, 12 * kWindow),
             target = read_bigwig(folder / "targets.bw", "1", 10 * kWindow, 12 * kWindow);
  std::array<double, correlation::kSums> sums{};
  correlation::add(input, target, sums.data());
  EXPECT_NEAR(metrics.at("val_input_pearson"), correlation::of(sums), 1e-6);
  EXPECT_TRUE(contains(text("both/validation.svg"), {"targets, 1:1", "input", "epoch 1<", "Loss along the window"}));

  succeed(0, kPredict + Words{"arrays", "--data=reference.h5", "--out=p.h5"});
  succeed(2, kPredict + Words{"both", "--data=reference.bw", "--regions=regions.bed", "--out=p.bw"});
  std::vector<double> bases;
  for (const float bin : data::Hdf5Array(folder / "p.h5", "predictions").read_all<float>())
    bases.insert(bases.end(), 128, bin);
  EXPECT_TRUE(close(read_bigwig(folder / "p.bw", "chr1", 0, kWindows * kWindow), bases, 1e-4));
}

TEST_F(AracenaTracks, EachIndividualHasItsFileAndItsScores) {
  std::filesystem::copy(folder / "targets.h5", folder / "copy.h5");
  const Words frozen = cnn + Words{"--lr=0", "--reference=reference.h5", "--val-fraction=0.25"};
  succeed(2, frozen + Words{"--individual=A,B", "--targets=targets.h5,copy.h5", "--out=same"});
  EXPECT_EQ(summary("same")["train_samples"], 18);
  const json same = summary("same")["metrics"];
  EXPECT_NEAR(same.at("val_loss_individual_A"), same.at("val_loss"), 1e-5);
  EXPECT_NEAR(same.at("val_pearson_individual_B"), same.at("val_pearson"), 1e-5);

  succeed(0, frozen + Words{"--individual=A,B", "--targets=targets.bw,reference.bw", "--out=other"});
  const json other = summary("other")["metrics"];
  EXPECT_NEAR(other.at("val_loss_individual_A"), same.at("val_loss"), 1e-5);
  EXPECT_NEAR(other.at("val_loss_individual_B"), 2 * other["val_loss"].get<double>() - same["val_loss"].get<double>(),
              1e-5);
  expect_one_error(launch(folder, 0, frozen + Words{"--individual=A,B,C", "--targets=targets.h5,copy.h5"}),
                   {"3 names", "2 files"});
}

TEST_F(AracenaTracks, WholeChromosomesAreHeldOut) {
  const Words job = cnn + Words{"--reference", golden_genome("plus.bw"),     "--targets",   golden_genome("minus.bw"),
                                "--regions",   golden_genome("regions.bed"), "--bin-size=2"};
  expect_one_error(launch(folder, 0, job), {"differ in length", "--window-size"});
  succeed(2, job + Words{"--window-size=16", "--val-chromosomes=chrX", "--test-chromosomes=2", "--out=run"});
  const json facts = summary("run");
  EXPECT_EQ((std::vector<int>{facts["train_samples"], facts["val_samples"], facts["test_samples"]}),
            (std::vector{7, 2, 3}));
  EXPECT_TRUE(facts["metrics"].contains("test_input_pearson"));
}

}  // namespace
}  // namespace lockstep::test

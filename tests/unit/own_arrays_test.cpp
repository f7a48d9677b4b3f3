// A user's own arrays: .npy files, finding them by name, checking their values, and augmenting them.

#include <cmath>
#include <set>

#include "lockstep/data/arrays/finder.hpp"
#include "lockstep/data/datasets/augment.hpp"
#include "lockstep/data/datasets/hdf5_fields.hpp"
#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/datasets/tensor_dataset.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/kernels/math.hpp"

#include "support/npy_files.hpp"
#include "support/support.hpp"

namespace lockstep::test {
namespace {

using data::Split;
using Values = std::vector<float>;

Tensor counting(const Shape& shape) {
  const std::vector<int64_t> numbers = data::index_range(0, shape.product());
  return Tensor::from(Values(numbers.begin(), numbers.end()), shape);
}

std::vector<Tensor> read(data::Dataset& samples, const std::vector<int64_t>& indices, int64_t step = 0,
                         int64_t place = 0) {
  const data::Rows rows = data::Rows::empty(samples.fields(), std::ssize(indices), Device::cpu());
  rows.read(samples, samples.fields(), {indices, 1, step, place});
  return rows.tensors;
}

class OwnArrays : public testing::Test {
 protected:
  Tensor read_npy(int64_t count, int64_t sample_axis = 0) const {
    const auto samples = data::hdf5_fields({{"x", data::FoundArray{"x", {{file}}}.samples(sample_axis)}}, {});
    return read(*samples, data::index_range(0, count))[0];
  }

  /// Where each was found, as in "a.h5:train/x y.npy".
  static std::string places(const data::FoundArrays& arrays) {
    std::string text;
    for (const data::FoundArray& array : arrays) {
      for (const auto& [path, name] : array.parts)
        text += path.filename().string() + (name.empty() ? "" : ":") + name + " ";
    }
    return text;
  }

  std::string write(const std::string& name, const std::vector<std::string>& datasets) const {
    StateDict arrays;
    for (const std::string& dataset : datasets) arrays[dataset] = counting({2});
    data::write_hdf5(folder / name, arrays);
    return folder / name;
  }

  TemporaryFolder folder;
  const std::string file = folder / "x.npy";
  std::vector<data::WantedArray> wanted = {{"x", "", "input", "", true}, {"y", "", "target", "", true}};
};

TEST_F(OwnArrays, NpyFilesGiveTheSameSamplesInAnyTypeAndOrder) {
  const Tensor array = counting({5, 2, 3});
  for (const bool fortran : {false, true}) {
    for (const auto& [write, type] : {std::pair{&write_npy<float>, "<f4"},
                                      {&write_npy<double>, ">f8"},
                                      {&write_npy<int16_t>, ">i2"},
                                      {&write_npy<uint8_t>, "|u1"},
                                      {&write_npy<int8_t>, "|i1"},
                                      {&write_npy<uint64_t>, "<u8"}}) {
      write(file, array, type, fortran);
      const Tensor samples = read_npy(5);
      EXPECT_EQ(samples.shape(), array.shape()) << type;
      EXPECT_EQ(samples.to_vector(), array.to_vector()) << type;
      EXPECT_EQ(read_npy(3, -1).to_vector(), permute(array, {2, 0, 1}).to_vector()) << type;
    }
  }
  replace_file(file, npy_bytes("'>f2'", "(2L,)", std::string("\x3c\x00\xc1\x00", 4)));
  EXPECT_EQ(read_npy(2).to_vector(), (Values{1, -2.5}));
  replace_file(file, npy_bytes("'|b1'", "(2,)", std::string("\x00\x01", 2)));
  EXPECT_EQ(read_npy(2).dtype(), DType::kBool);
}

TEST_F(OwnArrays, NpyFilesThatWillNotDoSayWhy) {
  const std::pair<std::string, std::string> cases[] = {
      {npy_bytes("'|O'", "(2,)", "pickle"), "pickled Python objects"},
      {npy_bytes("'<U3'", "(2,)", ""), "holds text"},
      {npy_bytes("[('a', '<f4')]", "(2,)", ""), "records"},
      {npy_bytes("'<c8'", "(2,)", ""), "type <c8"},
      {npy_bytes("'<f4'", "(2, 3)", "too few"), "cut short"},
      {npy_bytes("'<f4'", "(9223372036854775807, 9223372036854775807)", ""), "cut short"},
      {npy_bytes("'<f4'", "(-2,)", ""), "damaged"},
      {npy_bytes("'<f4'", "(2,)", "").substr(0, 30), "damaged"},
      {npy_bytes("'<f4'", "()", "1234"), "a single number"},
      {"PK\x03\x04 and so on", "unzip"},
      {"1.0, 2.0, 3.0, 4.0", "not a .npy file"}};
  for (const auto& [bytes, reason] : cases) {
    replace_file(file, bytes);
    EXPECT_TRUE(fails_with([&] { read_npy(1); }, {"x.npy", reason}));
  }
}

TEST_F(OwnArrays, AreFoundInGroupsByNameOrAsTheOneThatIsLeft) {
  const std::string data = write("a.h5", {"train/x", "train/label", "valid/x", "valid/label", "valid/y"});
  const data::FoundArrays train = data::find_arrays(data, Split::kTrain, wanted);
  EXPECT_EQ(places(train), "a.h5:train/x a.h5:train/label ");
  EXPECT_EQ(places(data::find_held_out(data, "", Split::kValidation, wanted, train)), "a.h5:valid/x a.h5:valid/label ");
  EXPECT_EQ(places(data::find_held_out(data, "", Split::kTest, wanted, train)), "");
  const std::string flat = write("b.h5", {"x", "label", "other"});
  EXPECT_EQ(places(data::find_held_out(data, flat, Split::kTest, wanted, train)), "b.h5:x b.h5:label ");
  EXPECT_TRUE(fails_with([&] { data::find_arrays(flat, Split::kTrain, wanted); },
                         {"no dataset y", "label, other, x", "`target` y=DATASET"}));

  wanted[0].dataset = "/train/label";
  wanted[1].dataset = flat + ":other";
  const data::FoundArrays mixed = data::find_arrays(data, Split::kTrain, wanted);
  EXPECT_EQ(places(mixed), "a.h5:train/label b.h5:other ");
  EXPECT_TRUE(fails_with([&] { data::find_held_out(data, "", Split::kValidation, wanted, mixed); },
                         {"the file of y has no such group"}));
}

TEST_F(OwnArrays, AreFoundInFoldersAndLists) {
  std::filesystem::create_directories(folder / "all/train");
  for (const char* name : {"all/train/x.npy", "all/train/z.npy", "a1.npy", "a2.npy", "b.npy"}) {
    write_npy<float>(folder / name, counting({2}), "<f4");
  }
  EXPECT_EQ(places(data::find_arrays(folder / "all", Split::kTrain, wanted)), "x.npy z.npy ");
  const std::string list = folder / "b.npy," + write("c.h5", {"q"}) + ":q";
  EXPECT_EQ(places(data::find_arrays(list, Split::kTrain, wanted)), "b.npy c.h5:q ");
  EXPECT_TRUE(fails_with([&] { data::find_arrays(folder / "b.npy", Split::kTrain, wanted); }, {"in order: x, y"}));

  wanted[0].dataset = folder / "a?.npy";
  wanted[1].dataset = folder / "b.npy";
  const data::FoundArrays train = data::find_arrays("", Split::kTrain, wanted);
  EXPECT_EQ(places(train), "a1.npy a2.npy b.npy ");
  EXPECT_EQ(places(data::find_held_out("", "", Split::kValidation, wanted, train)), "");
  EXPECT_EQ(places(data::find_held_out("", list, Split::kValidation, wanted, train)), "b.npy c.h5:q ");
}

TEST_F(OwnArrays, LabelsAreCheckedAndMayBeIgnored) {
  const auto open = [&](const Values& labels, bool masked) {
    write_npy<double>(file, Tensor::from(labels, {3, 1}), "<f8");
    const data::ValueRange classes{0, 2, true, "but there are 3 classes", -100};
    return data::hdf5_fields({{"x", {{{file}}}}}, {{"y", {{{file}}}, masked, Shape(), false, classes}});
  };
  for (const bool masked : {false, true}) {
    const Tensor labels = read(*open({2, -100, kernels::kNaN}, masked), {0, 1, 2})[1];
    EXPECT_EQ(labels.shape(), Shape{3});
    EXPECT_TRUE(close(labels.to_vector(), {2, NAN, masked ? NAN : INFINITY}, 0));
  }
  EXPECT_TRUE(fails_with([&] { open({0, 1.5, 1}, false); }, {"row 1 of", "the value 1.5, but there are 3 classes"}));
  EXPECT_TRUE(fails_with([&] { open({0, 1, 3}, false); }, {"row 2 of", "the value 3,"}));
}

std::shared_ptr<data::Dataset> picture_and_mask(const Shape& mask = {1, 3, 4}) {
  return std::make_shared<data::TensorDataset>(Tensors{{"x", counting({1, 2, 3, 4})}, {"age", counting({1, 4})}},
                                               Tensors{{"mask", cast(counting(mask), DType::kUInt8)}});
}

data::AugmentOptions options(const std::vector<std::string>& words) { return data::AugmentOptions::parse(words); }

TEST(Augment, MovesInputsAndTargetsAlikeAndReachesEveryWindowAndTurn) {
  const auto samples = data::augmented(picture_and_mask(), options({"flip", "rot90", "crop=2"}));
  std::set<Values> seen;
  for (int64_t step = 0; step < 600; ++step) {
    const std::vector<Tensor> fields = read(*samples, {0}, step);
    Values mask = fields[2].to_vector(), both = mask;
    for (const float value : mask) both.push_back(value + 12);
    ASSERT_EQ(fields[0].to_vector(), both);
    ASSERT_EQ(fields[1].to_vector(), (Values{0, 1, 2, 3}));
    ASSERT_EQ(mask[0] + mask[3], mask[1] + mask[2]) << "opposite corners stay opposite";
    seen.insert(mask);
  }
  EXPECT_EQ(seen.size(), 2 * 3 * 8);
  EXPECT_EQ(read(*data::centre_cropped(picture_and_mask(), {1, 2}), {0})[2].to_vector(), (Values{5, 6}));
}

TEST(Augment, GoesByASamplesPlace) {
  const auto samples = data::augmented(picture_and_mask(), options({"flip", "crop=2x3"}));
  const Tensor batch = read(*samples, {0, 0, 0, 0}, 7)[0];
  for (int64_t place = 0; place < 4; ++place) {
    EXPECT_EQ(read(*samples, {0}, 7, place)[0].to_vector(), data::some_rows(batch, place, 1).to_vector());
  }
}

TEST(Augment, RefusesWhatWouldPartATargetFromItsInput) {
  EXPECT_TRUE(fails_with(
      [] {
        data::augmented(picture_and_mask({1, 2, 2}), options({"flip"}));
      },
      {"mask", "(2, 2)", "(3, 4)"}));
  EXPECT_TRUE(fails_with([] { data::augmented(picture_and_mask(), options({"rot90"})); }, {"of one size", "(3, 4)"}));
  EXPECT_TRUE(fails_with([] { data::augmented(picture_and_mask(), options({"crop=4"})); }, {"does not fit"}));
  for (const char* word : {"crop=", "crop=2x", "crop=0", "crop=2y", "mirror"}) {
    EXPECT_TRUE(fails_with([&] { options({word}); }, {word}));
  }
}

}  // namespace
}  // namespace lockstep::test

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/cpu/arena.hpp"
#include "lockstep/kernels/environment.hpp"
#include "lockstep/kernels/half.hpp"
#include "lockstep/kernels/memory_advice.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

using namespace kernels;

// The known answers that Random123 publishes.
TEST(Philox, GivesThePublishedAnswers) {
  const auto words = [](PhiloxBlock block) { return std::array{block.a, block.b, block.c, block.d}; };
  EXPECT_EQ(words(philox({0, 0, 0, 0}, 0, 0)), words({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0xa4093822, 0x299f31d0)),
            words({0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Math, IsWithinAFewUnitsOverAllFloats) {
  std::vector<float> actual;
  std::vector<double> expected;
  for (uint64_t bits = 0; bits < (uint64_t{1} << 32); bits += 40009) {
    const auto x = std::bit_cast<float>(static_cast<uint32_t>(bits));
    const double exact = x;
    actual.insert(actual.end(), {math::exp(x), math::log(x), math::tanh(x), math::sigmoid(x), math::softplus(x)});
    expected.insert(expected.end(), {std::exp(exact), std::log(exact), std::tanh(exact), 1 / (1 + std::exp(-exact)),
                                     std::max(exact, 0.0) + std::log1p(std::exp(-std::abs(exact)))});
  }
  EXPECT_TRUE(close(actual, expected, 5e-7, 0));
  EXPECT_EQ(math::log(kInfinity), kInfinity);
  EXPECT_EQ(math::exp(-kInfinity), 0);
}

TEST(Half, EveryFloat16SurvivesAndTiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const float value = from_float16(bits);
    ASSERT_EQ(value, std::ldexp((exponent > 0 ? 1024 : 0) + (bits & 1023), std::max(exponent, 1) - 25));
    ASSERT_EQ(to_float16(-value), bits | 0x8000);
    const float next = bits < 0x7bff ? from_float16(bits + 1) : 65536;
    ASSERT_EQ(to_float16((value + next) / 2), bits + bits % 2);
  }
  EXPECT_EQ(from_float16(to_float16(1e6)), kInfinity);
  EXPECT_TRUE(std::isnan(from_float16(to_float16(kNaN))));
  EXPECT_TRUE(std::isnan(from_bfloat16(to_bfloat16(kNaN))));
  EXPECT_EQ(from_bfloat16(to_bfloat16(1 + 0x1p-8F)), 1);
  EXPECT_EQ(from_bfloat16(to_bfloat16(1 + 0x3p-8F)), 1 + 0x1p-6F);
}

TEST(Iteration, MergesDenseAxesAndIndexesPastFourBillion) {
  const Strided dense{{}, {int64_t{1} << 20, 1, 1 << 10}};
  const Iteration nest({1 << 13, 1 << 10, 1 << 10}, std::array{dense, Strided{{}, {1, 0, 0}}});
  EXPECT_EQ(nest.rank, 2);
  int64_t offsets[2];
  nest.locate((int64_t{1} << 33) - 1, offsets);
  EXPECT_EQ(offsets[0], (int64_t{1} << 33) - 1);
  EXPECT_EQ(offsets[1], (1 << 13) - 1);
}

TEST(Arena, JoinsFreedNeighboursAndTakesTheLowestGap) {
  cpu::Arena arena;
  std::array<void*, 4> blocks{};
  for (void*& block : blocks) block = arena.acquire(1000);
  for (const int index : {0, 2, 1}) arena.release(blocks[index]);
  EXPECT_GT(arena.acquire(3 * 1024 + 1), blocks[3]);
  EXPECT_EQ(arena.acquire(2048), blocks[0]);
  EXPECT_EQ(arena.acquire(1), blocks[2]);
  EXPECT_EQ(arena.acquire(int64_t{1} << 60), nullptr);
}

TEST(Arena, TakesAddressesOnlyAsItNeedsThem) {
  const auto addresses = [] {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * sysconf(_SC_PAGESIZE);
  };
  const int64_t before = addresses();
  cpu::Arena arena;
  arena.release(arena.acquire(100 << 20));
  static_cast<char*>(arena.acquire(101 << 20))[(101 << 20) - 1] = 1;
  EXPECT_LT(addresses() - before, 256 << 20);
}

TEST(MemoryAdvice, ReplacesTheStandardLibrarysWords) {
  EXPECT_TRUE(contains(message_of(std::bad_alloc()), {"out of memory; ", "ask for more"}));
  EXPECT_TRUE(contains(message_of(std::system_error(EAGAIN, std::generic_category())), {"cannot start a thread"}));
  EXPECT_EQ(message_of(std::runtime_error("its own")), "its own");
}

/// An allocator over a source that has room for so many blocks.
Allocator limited_to(int& blocks) {
  return Allocator({"test", [&](int64_t bytes) { return blocks > 0 ? (--blocks, std::malloc(bytes)) : nullptr; },
                    [&](void* block) { ++blocks, std::free(block); }});
}

TEST(Allocator, ReusesBlocksAndReleasesThemWhenMemoryRunsOut) {
  int blocks = 1;
  Allocator allocator = limited_to(blocks);
  allocator.allocate(1024);
  allocator.allocate(1024);
  EXPECT_EQ(allocator.statistics().acquisitions, 1);
  const Buffer large = allocator.allocate(1 << 20);
  EXPECT_EQ(allocator.statistics().bytes_reserved, 1 << 20);
  EXPECT_TRUE(fails_with([&] { allocator.allocate(2 << 20); }, {"out of test memory", "2 MiB with 1 MiB in use"}));
}

TEST(Allocator, StopsGrowingWhenSizesVaryFromStepToStep) {
  constexpr const char* kExact =
      "LOCKSTEP_EXACT_ALLOCATIONS";  // Under a memory checker, no size stands in for another.
  const std::string exact = environment_text(kExact);
  unsetenv(kExact);
  int blocks = 1000;
  Allocator allocator = limited_to(blocks);
  if (!exact.empty()) setenv(kExact, exact.c_str(), 1);
  for (int64_t step = 0; step < 200; ++step) {
    std::array<Buffer, 20> activations;
    for (Buffer& each : activations) each = allocator.allocate((100 + step * 37 % 100) << 10);
  }
  // With blocks of its own for each class of size, it would be seven times.
  EXPECT_LT(allocator.statistics().most_bytes_reserved, 3 * allocator.statistics().most_bytes_in_use);
}

TEST(Allocator, KeepsAGraphsBlocksFromOthers) {
  int blocks = 2;
  Allocator allocator = limited_to(blocks);
  allocator.begin_hold(Allocator::Reason::kCapture);
  const void* captured = allocator.allocate(512).get();
  EXPECT_EQ(allocator.allocate(512).get(), captured);
  EXPECT_EQ(allocator.allocate(256).get(), captured) << "a block serves down to half its size";
  const std::vector<Buffer> held = allocator.end_hold();
  EXPECT_NE(allocator.allocate(512).get(), captured);
}

TEST(Allocator, KeepsAnotherStreamsBlocksFromTheRestOfAGraphUntilTheyAreDropped) {
  int blocks = 2;
  Allocator allocator = limited_to(blocks);
  allocator.begin_hold(Allocator::Reason::kCapture);
  allocator.begin_hold(Allocator::Reason::kOtherStream);
  const void* aside = allocator.allocate(512).get();
  EXPECT_EQ(allocator.allocate(512).get(), aside);
  std::vector<Buffer> held = allocator.end_hold();
  EXPECT_NE(allocator.allocate(512).get(), aside);
  held.clear();
  EXPECT_EQ(allocator.allocate(512).get(), aside);
  EXPECT_EQ(allocator.end_hold().size(), 2);
}

}  // namespace
}  // namespace lockstep::test

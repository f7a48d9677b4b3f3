#include "lockstep/kernels/cpu/backend.hpp"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "lockstep/kernels/backends.hpp"
#include "lockstep/kernels/cpu/arena.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/environment.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/kernels/versions.hpp"

namespace lockstep::kernels::cpu {
namespace {

class ImmediateEvent final : public Event {
  void synchronize() override {}
};

class ImmediateStream final : public Stream {
  void copy(void* destination, const void* source, int64_t bytes) override {
    if (bytes > 0) std::memmove(destination, source, bytes);
  }
  void record(Event& /*event*/) override {}
  void wait(Event& /*event*/) override {}
  void synchronize() override {}
  Timestamp stamp() override {
    return [now = host_seconds()] { return now; };
  }
  void* native_handle() override { return nullptr; }
};

Allocator::Source host_memory() {
  if (environment_number("LOCKSTEP_EXACT_ALLOCATIONS") == 1) {  // Memory checkers watch malloc.
    const auto acquire = [](int64_t bytes) {
      void* block = nullptr;
      return posix_memalign(&block, kAlignment, bytes) == 0 ? block : nullptr;
    };
    return {"host", acquire, [](void* block) { std::free(block); }};
  }
  const auto arena = std::make_shared<Arena>();
  return {"host", [=](int64_t bytes) { return arena->acquire(bytes); }, [=](void* block) { arena->release(block); },
          true};
}

}  // namespace

InstructionSet instruction_set() {
  static const InstructionSet widest = [] {
#ifdef __x86_64__
    const int64_t allowed_bits = environment_number("LOCKSTEP_VECTOR_BITS").value_or(512);
    if (allowed_bits >= 512 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
      return InstructionSet::kAvx512;
    }
    if (allowed_bits >= 256 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      return InstructionSet::kAvx2;
    }
#endif
    return InstructionSet::kBaseline;
  }();
  return widest;
}

CpuBackend::CpuBackend() : allocator_(host_memory()), stream_(std::make_unique<ImmediateStream>()) {}

std::string CpuBackend::description() const {
  constexpr const char* kNames[] = {"baseline instructions", "AVX2", "AVX-512"};
  return fmt::format("CPU ({}, {})", kNames[static_cast<int>(instruction_set())], counted(cpu_threads(), "thread"));
}

bool CpuBackend::supports(Precision precision) const {
  return precision == Precision::kFp32 || (precision == Precision::kBf16 && has_bf16());
}

std::unique_ptr<Stream> CpuBackend::make_stream() { return std::make_unique<ImmediateStream>(); }

std::unique_ptr<Event> CpuBackend::make_event() { return std::make_unique<ImmediateEvent>(); }

std::unique_ptr<Graph> CpuBackend::capture(const std::function<void()>& /*body*/) {
  fail("only work on a GPU can be captured as a graph");
}

void CpuBackend::run(const Routine& routine) {
  std::visit(
      [](const auto& job) {
        for (int64_t index = 0; index < job.count(); ++index) job(index);
      },
      routine);
}

}  // namespace lockstep::kernels::cpu

namespace lockstep {

kernels::Backend& kernels::cpu_backend() {
  static auto* const backend = new cpu::CpuBackend;
  return *backend;
}

double kernels::host_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string kernels::cpu_library_versions() {
  const dnnl_version_t& version = *dnnl_version();
  return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

int cpu_threads() { return omp_get_max_threads(); }

void set_cpu_threads(int count) { omp_set_num_threads(count); }

}  // namespace lockstep

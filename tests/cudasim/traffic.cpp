#include "cudasim/traffic.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>

#include "cudasim/cudasim.hpp"
#include "cudasim/memory.hpp"

// A kernel starts with no access to device memory, and each fault gives it a page.
namespace cudasim {
namespace {

bool counted = false;
struct sigaction usual;

void grant_page(int /*signal*/, siginfo_t* fault, void* context) {
  const std::span<char> memory = device_addresses();
  const auto offset = static_cast<size_t>(static_cast<char*>(fault->si_addr) - memory.data());
  const bool writes = (static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2) != 0;
  counters().bytes_moved += kPage;
  if (offset >= memory.size() ||
      mprotect(&memory[offset / kPage * kPage], kPage, PROT_READ | (writes ? PROT_WRITE : 0)) != 0) {
    sigaction(SIGSEGV, &usual, nullptr);  // The fault is a real one, and comes again.
  }
}

}  // namespace

Traffic::Traffic() {
  struct sigaction granting = {};
  granting.sa_sigaction = grant_page;
  granting.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &granting, &usual);
  counted = true;
}

Traffic::~Traffic() {
  counted = false;
  sigaction(SIGSEGV, &usual, nullptr);
}

bool Traffic::is_counted() { return counted; }

void Traffic::watch(const std::function<void()>& kernel) {
  if (!counted) return kernel();
  const std::span<char> memory = device_addresses();
  mprotect(memory.data(), memory.size(), PROT_NONE);
  kernel();
  mprotect(memory.data(), memory.size(), PROT_READ | PROT_WRITE);
}

}  // namespace cudasim

#pragma once

#include <sys/wait.h>

#include <cstdlib>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

#include "support/support.hpp"

namespace lockstep::test {

struct Launched {
  int status;
  std::string out, err;
};

inline std::string quoted(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

/// Runs a command in `folder`, under mpirun unless `ranks` is zero.
inline Launched launch(const TemporaryFolder& folder, int ranks, const std::vector<std::string>& words) {
  std::string command = fmt::format("cd {} && timeout 120", quoted(folder.path()));
  if (ranks > 0) command += fmt::format(" mpirun --oversubscribe -np {}", ranks);
  for (const std::string& word : words) command += " " + quoted(word);
  // NOLINTNEXTLINE(bugprone-command-processor): the words are quoted.
  const int status = std::system((command + " </dev/null >stdout 2>stderr").c_str());
  return {WEXITSTATUS(status), read_file(folder / "stdout"), read_file(folder / "stderr")};
}

inline size_t occurrences(const std::string& text, const std::string& piece) {
  size_t count = 0;
  for (size_t at = text.find(piece); at != std::string::npos; at = text.find(piece, at + 1)) ++count;
  return count;
}

inline void expect_one_error(const Launched& job, const std::vector<std::string>& pieces) {
  EXPECT_EQ(job.status, 1) << job.err;
  EXPECT_EQ(occurrences(job.err, "error: "), 1) << job.err;
  EXPECT_EQ(occurrences(job.err, "HDF5-DIAG"), 0) << job.err;
  EXPECT_TRUE(contains(job.err, pieces));
}

}  // namespace lockstep::test

#include "apps/examples.hpp"

namespace lockstep::test {
namespace {

LOCKSTEP_ON_EACH_EXAMPLE_MODEL();

Words on_cpu(const std::string& name) { return {program_folder() / name, "--device=cpu"}; }

TEST_P(ExampleModels, MatchPyTorchOnOneRankAndOnThree) { expect_pytorchs_weights(on_cpu(GetParam())); }

TEST_P(ExampleModels, DropOutAlikeOnOneRankAndOnThree) {
  expect_dropout_alike_on_any_ranks(on_cpu(GetParam()), on_cpu(GetParam()));
}

}  // namespace
}  // namespace lockstep::test

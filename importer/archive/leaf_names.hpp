#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

// A program takes and gives flat lists. Its signature says how Python nested them, which gives each entry a name.
namespace lockstep::importer {

std::vector<std::string> input_names(const nlohmann::json& signature);
std::vector<std::string> output_names(const nlohmann::json& signature);

}  // namespace lockstep::importer

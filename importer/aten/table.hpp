#pragma once

#include "lockstep/engine/ops/fused.hpp"
#include "lockstep/importer/aten/call.hpp"
#include "lockstep/importer/graph/problems.hpp"

// The table that maps PyTorch's ops to ours. What has no row here is refused.
namespace lockstep::importer {

using Rows = std::vector<Row>;

/// Gives a node the row for `target`, such as "torch.ops.aten.add_.Tensor", and all that row's arguments.
void look_up(Node& node, const std::string& target, const std::vector<Node::Argument>& given, Problems& problems);
/// A node that a pass makes, in the place of `like`.
Node make_node(const std::string& name, const std::vector<Node::Argument>& given, const Node& like);

/// For a call of batch_norm: the norm, with whatever has been fused into it.
FusedOptions stages_of(const Call& c);

// The table's parts, each a file.

Rows arithmetic_rows();
Rows creation_rows();
Rows indexing_rows();
Rows norm_rows();
Rows loss_rows();
Rows number_rows();
Rows product_rows();
Rows random_rows();
Rows reduction_rows();
Rows shape_rows();
Rows window_rows();

/// Several lists of rows as one.
Rows joined(std::initializer_list<Rows> parts);

}  // namespace lockstep::importer

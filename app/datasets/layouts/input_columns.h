#pragma once

#include "app/datasets/layouts/table.h"

namespace convlet {

/// Detects the type and format of each of `columns` from these rows, and leaves out those that
/// cannot help. If `given` has inputs, it decides which they are, and only its gaps are filled in.
/// The result has no target and no split.
TableSpec detect_inputs(const Table& table, const std::vector<std::size_t>& columns,
                        std::span<const int> rows, const GroupColumns& groups,
                        const TableSpec& given, const Warn& warn);

/// Where this table has the spec's inputs. `columns` are those that hold no target and no split.
std::vector<std::size_t> find_inputs(const Table& table, const TableSpec& spec,
                                     std::vector<std::size_t> columns);

}  // namespace convlet

#pragma once

#include "app/datasets/layouts/table.h"

namespace convlet {

/// Detects the type and format of each of `columns` from these rows, and ignores useless ones such
/// as ids. If `given` lists inputs, those are used, and only their unset fields are detected. The
/// result has no target or split column.
TableSpec detect_inputs(const Table& table, const std::vector<std::size_t>& columns,
                        std::span<const int> rows, const GroupColumns& groups,
                        const TableSpec& given, const Warn& warn);

/// The indices of the spec's inputs in this table. `columns` excludes the target and split columns.
std::vector<std::size_t> find_inputs(const Table& table, const TableSpec& spec,
                                     std::vector<std::size_t> columns);

}  // namespace convlet

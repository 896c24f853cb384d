// Python's arrays and tables, as convlet/_memory.py hands them over.
#pragma once

#include "python/bindings/values.h"

namespace convlet::python {

/// Converts a _memory.Memory, which the result keeps alive.
MemoryData memory_of(nb::handle memory);

/// Converts a list of paths, Data, _arrays.Images and _memory.Table. It must outlive the result.
Inputs inputs_of(nb::handle list);

}  // namespace convlet::python

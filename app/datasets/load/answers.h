#pragma once

#include "app/datasets/load/collector.h"
#include "app/samples/dataset_impl.h"

namespace convlet {

/// Gives a split the labels or targets of its source. The first split that has any decides which
/// classes or targets exist.
void add_answers(const Sources& sources, Source& source, Split split, const Collector& collector,
                 Dataset::Impl& data);

}  // namespace convlet

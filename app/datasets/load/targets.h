// From labels as the files spell them to what a network is to predict. Readers only pass cells on:
// one for each sample, or several with Labels::between between them.
#pragma once

#include <string>
#include <vector>

#include "app/datasets/load/collector.h"

namespace convlet {

/// The objective that was asked for, or else the one that the first labels leave no doubt of.
/// Fails, or warns and takes classes, where they do leave some.
ObjectiveKind settle_objective(const Source& source, const Labels& labels, Collector& collector);

/// Whether a column is headed as one that lists tags.
bool is_named_for_tags(const std::string& header);

/// Turns rows of several cells into the class that each marks. Fails if one is not one-hot.
void from_one_hot(const Source& source, Labels& labels);

/// Of the labels or the numbers to predict: their columns, the tags, or else their places.
std::vector<std::string> target_names(const Source& source, const Labels& labels,
                                      ObjectiveKind objective);
/// A row for each sample, with a value for each of `names`.
std::vector<float> target_values(const Source& source, const Labels& labels,
                                 const std::vector<std::string>& names, const Collector& collector);

}  // namespace convlet

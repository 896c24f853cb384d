// From labels as the files have them to what a network is to predict.
#pragma once

#include <string>
#include <vector>

#include "app/datasets/load/collector.h"

namespace convlet {

/// Whether a column is headed as one that lists tags.
bool is_named_for_tags(const std::string& header);
/// Blanks divide tags only if nothing else does, as a tag may have several words.
const char* tag_separators(const Labels& labels);
/// Of "a b", "a|b" or "['a', 'b']".
std::vector<std::string> tags_in(const std::string& cell, const char* separators);

/// Gives each sample a name: its number, or the class that its one-hot row marks.
void name_classes(Source& source);

/// Of the labels or the numbers to predict: their columns, the tags, or else their places.
std::vector<std::string> target_names(const Source& source, ObjectiveKind objective);
/// A row for each sample, with a value for each of `names`.
std::vector<float> target_values(const Source& source, const std::vector<std::string>& names,
                                 ObjectiveKind objective, const Warn& warn);

/// In detect_task.cpp. Fails, and names both choices, if the labels leave two plausible.
ObjectiveKind detect_objective(const Source& source, const Collector& collector);

}  // namespace convlet

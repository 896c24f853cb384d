// Turns labels as they appear in files into the targets that a network predicts. This and
// detect_task.cpp are the only parts of loading that depend on the task.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/datasets/load/collector.h"
#include "app/samples/dataset_impl.h"

namespace convlet {

/// Whether each sample has one class. That is assumed until the task is known.
bool targets_are_classes(std::optional<ObjectiveKind> objective);
/// Whether each sample has any number of tags.
bool targets_are_tags(std::optional<ObjectiveKind> objective);
/// Whether each sample has real numbers.
bool targets_are_numbers(std::optional<ObjectiveKind> objective);
/// Whether each pixel has a class.
bool targets_are_masks(std::optional<ObjectiveKind> objective);
ObjectiveKind objective_of_masks();

/// Whether the header suggests a column of tags.
bool is_named_for_tags(const std::string& header);
/// Spaces separate tags only if nothing else does, since a tag may have several words.
const char* tag_separators(const Labels& labels);
/// Splits "a b", "a|b" or "['a', 'b']".
std::vector<std::string> tags_in(const std::string& cell, const char* separators);

/// Gives a split the classes or targets of its source. The first labelled split decides which
/// classes or targets exist.
void add_targets(const Sources& sources, Source& source, Split split, const Collector& collector,
                 Dataset::Impl& data);
/// In class_labels.cpp. The part of add_targets for classes, once each label has a name.
void add_classes(const Sources& sources, Source& source, Split split, const Collector& collector,
                 Dataset::Impl& data);

/// In detect_task.cpp. Fails, naming both choices, if the labels are ambiguous.
ObjectiveKind detect_objective(const Source& source, const Collector& collector);
/// Samples::labels are always classes, and Samples::targets never are. Without either, this returns
/// MemoryData::objective.
std::optional<ObjectiveKind> detect_objective(const MemoryData& data);

}  // namespace convlet

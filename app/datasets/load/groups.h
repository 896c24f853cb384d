// Groups of samples that are not independent, such as one patient's scans.
#pragma once

#include <string>

#include "app/datasets/load/source.h"
#include "app/samples/dataset_impl.h"

namespace convlet {

constexpr const char* no_groups = "none";
constexpr const char* array_of_groups = "groups";  // in an .npz

/// The grouping in the options, or else the one that the model was trained with.
Grouping asked_grouping(const DatasetOptions& options);
/// Whether reading the data again with these options would give it the same groups.
bool has_groups_as_asked(const Dataset::Impl& data, const DatasetOptions& options);

/// Sets the groups of every split, once the labels are known. Fails if the options name a column or
/// a pattern that the data does not have.
void assign_groups(const Sources& sources, const DatasetOptions& options, Dataset::Impl& data);

/// Keeps each sample's value for DatasetOptions::by. Fails if no split has that column or array.
void assign_subgroups(const Sources& sources, const DatasetOptions& options, Dataset::Impl& data);

/// Equal for names that stand for one group, such as "P7" and "p7", or "3" and "3.0".
std::string key_of_group(const std::string& name);

/// "groups from the column 'patient_id'". Empty if there are none.
std::string describe_groups(const Dataset::Impl& data);

}  // namespace convlet

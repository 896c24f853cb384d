#pragma once

#include "app/datasets/load/source.h"

namespace convlet {

/// Finds the data's splits. It is called again whenever the data is reopened with other options.
using SourceFinder = std::function<Sources(const DatasetOptions&)>;

/// Detects the unset options from the first split, and then reads all splits with the resulting
/// spec. `name` is for messages.
Dataset load(const std::string& name, const SourceFinder& find, const DatasetOptions& asked);

/// In reopen.cpp. Sets Dataset::Impl::reopen, for data that was read with these arguments.
void allow_reopening(Dataset::Impl& data, const SourceFinder& find, const DatasetOptions& options,
                     std::vector<std::filesystem::path> data_files);

}  // namespace convlet

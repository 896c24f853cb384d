/// Prevents an output from replacing a user's file. The command line and Python check each output
/// before any work starts. The library's own `save` functions do not check.
#pragma once

#include <filesystem>
#include <string_view>

namespace convlet {

enum class OutputKind {
  model,
  onnx,
  predictions,
  training_log,
  suspects,
  evaluation_report,
  gallery,
  audit_report,
  bug_report,
  heat_maps,
  map_array,
  sample_array,
  feature_array,
  data_arrays,
  data_spec,
  picture,
  plan
};

/// From its name above, such as "training_log".
OutputKind output_kind_named(std::string_view name);

/// Fails if the path has a file that is neither empty nor this kind of output from Convlet. A model
/// is recognized by its metadata, and other outputs through record_output.
void check_may_replace(const std::filesystem::path& path, OutputKind kind);

/// Notes the file's checksum in the cache folder, so that it may be replaced until it is edited.
void record_output(const std::filesystem::path& path, OutputKind kind);

/// Replaces the file atomically, and records it.
void write_output(const std::filesystem::path& path, OutputKind kind, std::string_view content);

}  // namespace convlet

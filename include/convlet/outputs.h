/// Keeping an output from replacing a user's file. The command line and Python check each output
/// with these before any work. The library's own `save` functions write wherever they are told to.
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

/// Fails if the path holds a file, unless that is empty or Convlet wrote it as this kind of output.
/// A model is known by its metadata, and any other output by record_output.
void check_may_replace(const std::filesystem::path& path, OutputKind kind);

/// Notes the file's checksum in the cache folder, so that it may be replaced until it is edited.
void record_output(const std::filesystem::path& path, OutputKind kind);

/// Replaces the file atomically, and records it.
void write_output(const std::filesystem::path& path, OutputKind kind, std::string_view content);

}  // namespace convlet

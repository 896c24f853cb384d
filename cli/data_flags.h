// How `train` and `data` read their data.
#pragma once

#include <optional>
#include <string>

#include "cli/command.h"

namespace convlet::cli {

/// Which columns of a table to read.
struct ColumnFlags {
  std::string label;
  std::string image;
  std::vector<std::string> target;
  std::string group;
  std::string group_pattern;

  void declare(Command& command);
  void apply(DatasetOptions& options) const;
};

struct DataFlags {
  std::string source;
  std::vector<std::string> class_names;
  std::optional<ImageShape> shape;
  std::optional<Resize> resize;
  std::optional<Resample> resample;
  std::optional<bool> invert;
  bool skip_bad_files = false;
  std::optional<Augmentation> augmentation;
  ColumnFlags columns;
  std::optional<ObjectiveKind> objective;

  void declare(Command& command);
  /// The flags that were given win over `options`.
  Dataset open(DatasetOptions options, const CommonFlags& common) const;
  /// Puts the flags into the options, with the limits, warnings and notes that every command has.
  void apply(SetupOptions& options, const CommonFlags& common) const;
};

/// With the limits, warnings and progress that every command has.
Dataset open_data(const std::string& source, DatasetOptions options, const CommonFlags& common);

}  // namespace convlet::cli

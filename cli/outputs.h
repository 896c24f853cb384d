// The files that a command is going to write.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace convlet::cli {

/// An empty path means that this output was not asked for.
struct Output {
  std::string path;
  OutputKind kind;

  /// Writes the file, and says so.
  void save(const CommonFlags& flags, std::string_view content) const;
  /// Records the kind of a file that the library has written itself.
  void record() const { record_output(path, kind); }
};

/// Fails, before any work, if an output cannot be written, is one of the input files, would replace
/// a file of another kind, is named twice, or is being written by another run. Otherwise the
/// outputs stay locked until the process ends. Call it again when more inputs are known.
void claim_outputs(const CommonFlags& flags, const std::vector<Output>& outputs,
                   const std::vector<std::string>& inputs);

}  // namespace convlet::cli

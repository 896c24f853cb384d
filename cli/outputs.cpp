#include "cli/outputs.h"

#include <filesystem>
#include <map>
#include <set>

#include "app/system/output_lock.h"
#include "cli/mpi_group.h"
#include "cli/output.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet::cli {

void Output::save(const CommonFlags& flags, std::string_view content) const {
  write_output(path, kind, content);
  print_note(flags, "saved " + path);
}

void claim_outputs(const CommonFlags& flags, const std::vector<Output>& outputs,
                   const std::vector<std::string>& inputs) {
  if (rank() > 0) return;
  static std::map<std::filesystem::path, OutputLock> claimed;
  std::set<std::filesystem::path> named;
  for (const auto& [output, kind] : outputs) {
    if (output.empty()) continue;
    check_not_an_input(output, inputs);
    if (os::is_stream(output)) continue;
    check_writable(output);
    const std::filesystem::path path = real_path(output);
    if (!named.insert(path).second)
      throw UsageError(output + " is named for two outputs; give each a path of its own");
    const auto [lock, is_new] = claimed.try_emplace(path, path);
    if (lock->second.refused())
      fail(ErrorKind::io, "another run is writing {}; wait for it to end, or choose another path",
           output);
    if (is_new && !flags.overwrite) check_may_replace(output, kind);
  }
}

}  // namespace convlet::cli

// The `train` command: its flags, and what it prints.
#pragma once

#include <string>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {

struct TrainFlags {
  CommonFlags common;
  std::string data;
  SetupOptions setup;
  std::string output;
  std::string log;
  bool checkpoint = true;
  std::vector<GivenFlag> given;  // for the command that is suggested next
};

/// A command that would help after a run.
struct Advice {
  const char* reason = "";
  std::vector<std::string> commands{};
};
/// Empty if nothing was measured.
Advice advice_for(const TrainFlags& flags, const Dataset& data, const TrainResult& result);

void print_end(const TrainFlags& flags, const Narrator& narrator, const TrainResult& result);

}  // namespace convlet::cli

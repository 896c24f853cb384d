// The manual page, the page of options and shell completion, made from the same declarations as
// --help.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace convlet::cli {

struct Help {
  std::string name;
  std::string summary;
  std::string footer;
  std::vector<Flag> flags;  // the positional arguments too, which have no dash
  std::vector<Help> commands;
};

std::string man_page(const Help& program);
/// docs/reference/options.md
std::string options_page(const Help& program);
std::string completion_script(const std::string& shell, const Help& program);

}  // namespace convlet::cli

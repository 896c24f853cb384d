#include <CLI/CLI.hpp>

#include "cli/command.h"

namespace convlet::cli {

// One value each time, so that the flag never swallows the arguments after it.
void Command::repeated(const Flag& flag, std::vector<std::string>& to) {
  app_->add_option(
          flag.names, [&to](const CLI::results_t& values) { return to = values, true; }, flag.help)
      ->type_name(flag.value)
      ->take_all();
}

}  // namespace convlet::cli

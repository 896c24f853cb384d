#include "cli/flag_spelling.h"

#include <map>

#include "app/options/table.h"

namespace convlet::cli {

std::string spell_as_flag(std::string_view option, std::string_view value) {
  // These options of the library are set by flags that name a class or a file.
  static const std::map<std::string_view, std::string> renamed{{"class_name", "class"},
                                                               {"keep_features", "save_features"},
                                                               {"keep_samples", "save_samples"}};
  const std::string name = renamed.contains(option) ? renamed.at(option) : name_of_option(option);
  if (value == "false") return as_flag("no_" + name);
  if (value.empty() || value == "true") return as_flag(name);
  return as_flag(name) + " " + std::string(value);
}

}  // namespace convlet::cli

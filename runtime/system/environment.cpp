#include "runtime/system/environment.h"

#include <sstream>

#include "runtime/system/platform.h"

namespace convlet {
namespace {

std::string unquoted(std::string value) {
  std::erase(value, '"');
  value.erase(value.find_last_not_of(" \t\r\n'") + 1);
  return value.erase(0, value.find_first_not_of(" \t'"));
}

}  // namespace

std::string environment(const char* name) { return unquoted(raw_environment(name)); }

std::vector<std::filesystem::path> listed_in(const char* variable) {
  std::vector<std::filesystem::path> paths;
  std::istringstream list(environment(variable));
  for (std::string item; std::getline(list, item, list_separator);)
    if (item = unquoted(item); !item.empty()) paths.emplace_back(item);
  return paths;
}

std::filesystem::path home_folder() { return environment(on_windows ? "USERPROFILE" : "HOME"); }

}  // namespace convlet

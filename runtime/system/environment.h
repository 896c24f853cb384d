#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace convlet {

/// A variable as it is set, in UTF-8. Empty if it is not.
std::string raw_environment(const char* name);

/// An environment variable's value, without the quotes and outer blanks that often get into one.
std::string environment(const char* name);

/// The paths in a variable such as PATH.
std::vector<std::filesystem::path> listed_in(const char* variable);

/// The user's home folder. Empty if there is none.
std::filesystem::path home_folder();

}  // namespace convlet

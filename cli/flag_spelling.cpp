#include "cli/flag_spelling.h"

#include <algorithm>
#include <map>

namespace convlet::cli {

std::string spell_as_flag(std::string_view option, std::string_view value) {
  static const std::map<std::string_view, std::string_view> renamed{
      {"augmentation", "augment"},       {"centre_drawings", "centring"},
      {"class_name", "class"},           {"keep_features", "save-features"},
      {"keep_samples", "save-samples"},  {"learning_rate", "lr"},
      {"shape", "input-shape"},          {"standard_deviation", "std"},
      {"use_calibration", "calibration"}};
  std::string flag(renamed.contains(option) ? renamed.at(option) : option);
  std::ranges::replace(flag, '_', '-');
  if (value == "false") return "--no-" + flag;
  if (value.empty() || value == "true") return "--" + flag;
  return "--" + flag + " " + std::string(value);
}

}  // namespace convlet::cli

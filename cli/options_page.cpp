#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "app/options/table.h"
#include "cli/manual.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

constexpr const char* options_page_start = R"(# Options

Every flag: first the shared ones, with their Python keywords and C++ fields, and then [those of the command line alone](#command-line-only).
`convlet COMMAND --help` shows which a command takes. In Python, `--no-shuffle` is `shuffle=False`.

This page is generated: `convlet --options > docs/reference/options.md`.
)";

std::string usage_cell(const std::string& names, const std::string& value) {
  std::string usage = value.empty() ? names : names + " " + value;
  replace_all(usage, "|", "\\|");
  return "`" + usage + "`";
}

std::string shared_flags() {
  std::string text, group;
  for (const Option& one : all_options()) {
    if (std::exchange(group, one.group) != one.group)
      text +=
          fmt::format("\n## {}\n\n| Flag | Python | C++ | Meaning |\n|---|---|---|---|\n", group);
    text += fmt::format("| {} | `{}` | `{}` | {} |\n", usage_cell(one.flag(), one.value), one.name,
                        one.field, one.description());
  }
  return text;
}

bool is_shared(const Flag& flag) {
  return std::ranges::any_of(all_options(),
                             [&](const Option& one) { return one.flag() == flag.names; });
}

std::string flags_of_commands(const Help& program) {
  // Commands that declare a flag in the same words share its row.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> rows;
  for (const Help& command : program.commands)
    for (const Flag& flag : command.flags)
      if (flag.names.starts_with('-') && !is_shared(flag))
        rows[{usage_cell(flag.names, flag.value), flag.help}].push_back(command.name);
  std::string text = "\n## Command line only\n\n| Flag | Commands | Meaning |\n|---|---|---|\n";
  for (const auto& [row, commands] : rows)
    text += fmt::format("| {} | {} | {} |\n", row.first, fmt::join(commands, ", "), row.second);
  return text;
}

}  // namespace

std::string options_page(const Help& program) {
  return options_page_start + shared_flags() + flags_of_commands(program);
}

}  // namespace convlet::cli

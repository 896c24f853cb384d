#include <utility>

#include "app/options/table.h"
#include "runtime/system/text.h"

namespace convlet {

std::string options_page() {
  std::string page = R"(# Options

The flags that commands share, with their Python keywords and C++ fields. `convlet COMMAND --help` shows which a command
takes, and [Commands](commands.md) has the flags that belong to one command. In Python, `--no-shuffle` is `shuffle=False`.

This page is generated from the table of options: `convlet --options > docs/reference/options.md`.
)";
  std::string group;
  for (const Option& one : all_options()) {
    if (std::exchange(group, one.group) != one.group)
      page +=
          fmt::format("\n## {}\n\n| Flag | Python | C++ | Meaning |\n|---|---|---|---|\n", group);
    std::string usage = one.flag() + (one.value.empty() ? "" : " " + one.value);
    replace_all(usage, "|", "\\|");
    page +=
        fmt::format("| `{}` | `{}` | `{}` | {} |\n", usage, one.name, one.field, one.description());
  }
  return page;
}

}  // namespace convlet

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/manual.h"
#include "runtime/system/text.h"

namespace convlet::cli {
namespace {

/// The words to suggest for a flag's value, besides paths, separated by spaces.
std::string choices_of(const Flag& flag) {
  if (flag.value == "MODEL") return fmt::format("{}", fmt::join(Model::built_ins(), " "));
  if (flag.value == "DATA") return "digits mnist fashion-mnist";
  std::string words = contains(flag.value, "|") ? flag.value.substr(0, flag.value.find('[')) : "";
  std::ranges::replace(words, '|', ' ');
  return words;
}

std::vector<std::string> dashed_names(const Flag& flag) {
  return flag.names.starts_with('-') ? split_list(flag.names) : std::vector<std::string>();
}

/// The words to suggest for the positional arguments.
std::string positional_choices(const Help& help) {
  std::string words;
  for (const Flag& flag : help.flags) {
    const std::string choices = choices_of({{}, flag.names, {}});
    if (!choices.empty()) words += choices + " ";
  }
  return words;
}

std::string bash_case(const std::string& pattern, const Help& help) {
  std::string words;
  std::string values;
  for (const Help& command : help.commands) words += command.name + " ";
  for (const Flag& flag : help.flags)
    for (const std::string& name : dashed_names(flag)) {
      words += name + " ";
      if (const std::string choices = choices_of(flag); !choices.empty())
        values += fmt::format("    {}/{}) words='{}' ;;\n", help.commands.empty() ? help.name : "*",
                              name, choices);
    }
  return values + fmt::format("    {} && words='{}' || names='{}' ;;\n", pattern, words,
                              positional_choices(help));
}

// If no word matches, the shell completes a path. Built-in names are offered only if no path does.
std::string bash_script(const Help& program) {
  std::string cases;
  for (const Help& command : program.commands)
    cases += bash_case(command.name + "/*) [[ $typed == -* ]]", command);
  return fmt::format(R"sh(_convlet() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} words= names=
  case ${{COMP_WORDS[1]}}/${{COMP_WORDS[COMP_CWORD - 1]}} in
{}{}  esac
  [[ -z $names || -n $(compgen -f -- "$typed") ]] || words=$names
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _convlet convlet
)sh",
                     bash_case("*/*convlet) [[ $COMP_CWORD == 1 ]]", program), cases);
}

std::string fish_text(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' || c == '\\' ? 1 : 0, '\\') += c;
  return quoted + "'";
}

std::string fish_lines(const Help& help, const std::string& when) {
  const std::string start = "complete -c convlet -n " + fish_text(when);
  std::string lines = start + " -a " + fish_text(positional_choices(help)) + "\n";
  for (const Flag& flag : help.flags)
    for (const std::string& name : dashed_names(flag))
      lines += fmt::format(
          "{} {}{} -d {}\n", start,
          name.starts_with("--") ? "-l " + name.substr(2) : "-s " + name.substr(1),
          flag.value.empty()
              ? ""
              : (contains(flag.value, "|") ? " -x -a " : " -r -a ") + fish_text(choices_of(flag)),
          fish_text(flag.help));
  for (const Help& command : help.commands)
    lines += fmt::format("{} -f -a {} -d {}\n", start, command.name, fish_text(command.summary)) +
             fish_lines(command, "__fish_seen_subcommand_from " + command.name);
  return lines;
}

}  // namespace

std::string completion_script(const std::string& shell, const Help& program) {
  if (shell == "bash") return bash_script(program);
  if (shell == "zsh")
    return "(($+functions[compdef])) || { autoload -U compinit && compinit; }\n"
           "autoload -U +X bashcompinit && bashcompinit\n" +
           bash_script(program);
  if (shell == "fish") return fish_lines(program, "__fish_use_subcommand");
  throw UsageError("'" + shell + "' is not one of bash|zsh|fish");
}

}  // namespace convlet::cli

#include "cli/command.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <sstream>

#include "cli/manual.h"
#include "cli/mpi_group.h"
#include "cli/output.h"
#include "runtime/system/child_process.h"
#include "runtime/system/escape.h"

namespace convlet::cli {
namespace {

void check_text(const std::string& kind, const std::string& text) {
  if (text.empty()) throw UsageError("the value is empty");
  // If the name of a file is left out, the next flag is taken for it.
  if ((kind.starts_with("FILE") || kind == "DIR") && text.starts_with("--"))
    throw UsageError(fmt::format(
        "it needs a name, and {0} is a flag; for a file with that name, write ./{0}", text));
}

Help help_of(const CLI::App& app) {
  Help help{app.get_name(), app.get_description(), app.get_footer(), {}, {}};
  for (const CLI::Option* option : app.get_options()) {
    const bool takes_value = option->nonpositional() && option->get_items_expected_max() > 0;
    help.flags.push_back({option->get_name(option->get_positional(), true),
                          takes_value ? option->get_type_name() : "", option->get_description()});
  }
  std::stable_partition(help.flags.begin(), help.flags.end(),
                        [](const Flag& flag) { return flag.names[0] != '-'; });
  for (const CLI::App* command : app.get_subcommands({}))
    help.commands.push_back(help_of(*command));
  return help;
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& summary,
                            const std::string& example) {
  return Command(*app_->add_subcommand(name, summary)->footer("Example: " + example));
}

void Command::on_run(std::function<void()> run) {
  if (rank() == 0) app_->callback(std::move(run));
}

void Command::on_run_in_every_rank(std::function<void()> run) { app_->callback(std::move(run)); }

std::vector<GivenFlag> Command::given_flags() const {
  std::vector<GivenFlag> given;
  for (const CLI::Option* option : app_->parse_order()) {
    const std::string name = option->get_name();
    if (!option->nonpositional() || std::ranges::count(given, name, &GivenFlag::name) > 0) continue;
    GivenFlag& flag = given.emplace_back(GivenFlag{name});
    if (option->get_items_expected_max() > 0) flag.value = option->results().back();
    for (const CLI::App* command : app_->get_parent()->get_subcommands({}))
      if (command->get_option_no_throw(name) != nullptr)
        flag.commands.push_back(command->get_name());
  }
  return given;
}

void Command::positional(const std::string& name, std::string& to, const std::string& help) {
  app_->add_option(name, to, help)->required(to.empty())->type_name("");
}

void Command::positionals(const std::string& name, std::vector<std::string>& to,
                          const std::string& help) {
  // Bound to a vector, CLI11 would take a path such as "[a,b]" for a list.
  app_->add_option(
          name, [&to](const CLI::results_t& values) { return to = values, true; }, help)
      ->required()
      ->expected(1, -1)
      ->allow_extra_args();
}

void Command::toggle(const std::string& name, bool& to, const std::string& help) {
  app_->add_flag(name, to, help);
}

void Command::add(const Options& options) {
  for (const Option& one : options) {
    const std::string names = one.flag() + (one.other_flag.empty() ? "" : "," + one.other_flag);
    if (one.kind != Option::Kind::toggle) {
      option({names, one.value, one.description(), one.group}, [one](const std::string& text) {
        if (one.kind == Option::Kind::text || one.kind == Option::Kind::list)
          check_text(one.value, text);
        one.set(text);
      });
      continue;
    }
    const auto add_switch = [&](const std::string& flag, bool on, const std::string& help) {
      app_->add_flag_callback(
              flag, [one, on] { one.set(value_text(on)); }, help)
          ->group(one.group);
    };
    add_switch(names, !one.is_on_by_default(), one.help);
    if (one.by_default.empty())  // an optional, which the model decides if it is unset
      add_switch(as_flag("no_" + one.name), false,
                 "Do not invert the images, even if the model was trained with --invert");
  }
}

void Command::option(const Flag& flag, const std::function<void(const std::string&)>& read) {
  const auto read_or_refuse =
      [read, name = flag.names.substr(flag.names.find(',') + 1)](const std::string& text) {
        try {
          read(text);
        } catch (const std::exception& error) {
          throw UsageError(name + ": " + error.what());
        }
      };
  app_->add_option_function<std::string>(flag.names, read_or_refuse, flag.help)
      ->type_name(flag.value)
      ->group(flag.group)
      ->take_last();
}

void Command::text(const Flag& flag, std::string& to) {
  option(flag, [&to, kind = flag.value](const std::string& text) {
    check_text(kind, text);
    to = text;
  });
}

// Each use takes one value, so that the flag does not consume the positional arguments after it.
void Command::repeated(const Flag& flag, std::vector<std::string>& to) {
  app_->add_option(
          flag.names, [&to](const CLI::results_t& values) { return to = values, true; }, flag.help)
      ->type_name(flag.value)
      ->take_all();
}

void Command::common(CommonFlags& flags) {
  add(flags.seed, "seed");
  add(options_of(flags.device));
  flags.device.probe_program = this_program();
  flags.device.on_tuning = [&flags](std::size_t done, std::size_t total) {
    if (!flags.quiet) progress_bar().show_tuning(done, total);
  };
  reporting(flags);
}

void Command::overwriting(CommonFlags& flags) {
  app_->add_flag("--overwrite", flags.overwrite,
                 "Let an output replace a file that Convlet did not write as that kind of output")
      ->group("Output");
}

void Command::reporting(CommonFlags& flags) {
  app_->add_flag("--json", flags.json, "Write the result as one JSON object")->group("Output");
  app_->add_flag("-q,--quiet", flags.quiet, "Show no progress")->group("Output");
}

void parse_and_run(const std::vector<std::string>& arguments,
                   const std::function<void(Command)>& declare) {
  CLI::App app("Trains small CNNs and tells how sure they are.", "convlet");
  app.set_version_flag("--version",
                       std::string("convlet " CONVLET_VERSION) + (has_mpi() ? ", with MPI" : ""));
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  declare(Command(app));
  app.footer("Start with: convlet train digits");
  std::string document;
  app.add_flag_callback(
      "--man", [&] { document = man_page(help_of(app)); }, "Print the manual page, for man(1)");
  app.add_flag_callback(
      "--options", [&] { document = options_page(help_of(app)); },
      "Print the reference of all flags, as Markdown");
  Command(app).option(
      {"--completion", "bash|zsh|fish", "Print a script that completes commands and flags"},
      [&](const std::string& shell) { document = completion_script(shell, help_of(app)); });
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));  // CLI11 takes them from the back
  } catch (const CLI::Success& request) {
    std::ostringstream help_or_version;
    app.exit(request, help_or_version);
    if (rank() == 0) print_result(help_or_version.str());
    return;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    throw UsageError(fmt::format("{}; see `convlet {}--help`", error.what(),
                                 chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (!app.get_subcommands().empty() || rank() > 0) return;
  if (document.empty()) throw UsageError("name a command\n\n" + app.help());
  print_result(document);
}

std::string spell_as_flag(std::string_view option, std::string_view value) {
  // These options of the library are set by flags that name a class or a file.
  static const std::map<std::string_view, std::string> renamed{{"class_name", "class"},
                                                               {"keep_features", "save_features"},
                                                               {"keep_samples", "save_samples"}};
  const std::string name = renamed.contains(option) ? renamed.at(option) : name_of_option(option);
  if (value == "false") return as_flag("no_" + name);
  if (value.empty() || value == "true") return as_flag(name);
  const std::string word(value);
  return as_flag(name) + " " + (word.find(' ') != std::string::npos ? shell_word(word) : word);
}

void check_input_shape(const std::optional<ImageShape>& wanted, ImageShape found,
                       const std::string& source) {
  if (wanted && *wanted != found)
    throw Error(fmt::format("--input-shape is {}, but {} has the shape {}; leave the flag out",
                            wanted->to_string(), source, found.to_string()));
}

}  // namespace convlet::cli

// A subcommand's flags. CLI11 does the parsing, and only command.cpp has to compile it.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "app/options/table.h"
#include "convlet/convlet.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace convlet::cli {

/// Wrong usage, as opposed to a failure: the program exits with 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Flag {
  std::string names;  // "-o,--output"
  std::string value;  // what the help calls its value: "FILE"
  std::string help;
  std::string group = "Options";  // its heading in --help
};

/// What every command takes.
struct CommonFlags {
  DeviceOptions device{};
  std::uint64_t seed = 0;
  bool json = false;
  bool quiet = false;
  bool overwrite = false;
};

/// A flag as the user gave it.
struct GivenFlag {
  std::string name;                     // "--output"
  std::optional<std::string> value{};   // none for a switch
  std::vector<std::string> commands{};  // all those that take it
};

/// The variables that are bound must outlive the parsing.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  Command subcommand(const std::string& name, const std::string& summary,
                     const std::string& example);
  /// Under mpirun, only rank 0 runs it.
  void on_run(std::function<void()> run);
  void on_run_in_every_rank(std::function<void()> run);

  /// Once the arguments are parsed.
  std::vector<GivenFlag> given_flags() const;

  /// A flag for each row of the table of options, as in add(options_of(flags.device)).
  void add(const Options& options);
  /// The row with this name, for a variable of the command's own.
  void add(auto& to, std::string_view name) { add({"Options", {Option(to, row_named(name))}}); }

  /// It is optional if `to` has a default.
  void positional(const std::string& name, std::string& to, const std::string& help);
  void positionals(const std::string& name, std::vector<std::string>& to, const std::string& help);
  void toggle(const std::string& name, bool& to, const std::string& help);
  /// `read` throws, as a std::exception, why a value is wrong.
  void option(const Flag& flag, const std::function<void(const std::string&)>& read);

  void text(const Flag& flag, std::string& to);
  void repeated(const Flag& flag, std::vector<std::string>& to);
  /// `to` is an int or an optional one.
  void integer(const Flag& flag, auto& to, int minimum, int maximum = 1 << 30) {
    option(flag, [&to, minimum, maximum](const std::string& text) {
      to = parse_integer(text, minimum, maximum);
    });
  }
  /// From 0 up to, but not including, `limit`.
  void number(const Flag& flag, const std::function<void(double)>& set,
              double limit = std::numeric_limits<double>::infinity());
  void shape(const std::string& help, std::optional<ImageShape>& to);
  void common(CommonFlags& flags);
  /// --overwrite, for a command that writes files.
  void overwriting(CommonFlags& flags);
  /// Only --json and --quiet.
  void reporting(CommonFlags& flags);

  template <class To, class Choice>
  void choice(const std::string& name, To& to,
              const std::vector<std::pair<std::string, Choice>>& choices, const std::string& help) {
    std::string names;
    for (const auto& [word, value] : choices) names += (names.empty() ? "" : "|") + word;
    option({name, names, help}, [&to, choices, names](const std::string& text) {
      for (const auto& [word, value] : choices)
        if (word == text) return void(to = value);
      throw UsageError("'" + text + "' is not one of " + names);
    });
  }

 private:
  static int parse_integer(const std::string& text, int minimum, int maximum);

  CLI::App* app_;
};

/// Parses the arguments and runs the command they name. Throws UsageError if they are wrong.
void parse_and_run(int argc, char** argv, const std::function<void(Command)>& declare);

// One in each file of this folder.
void declare_train(Command program);
void declare_predict(Command program);
void declare_evaluate(Command program);
void declare_calibrate(Command program);
void declare_heatmap(Command program);
void declare_audit(Command program);
void declare_explain(Command program);
void declare_data(Command program);
void declare_export(Command program);
void declare_import(Command program);
void declare_bench(Command program);
void declare_show(Command program);
void declare_gradcheck(Command program);
void declare_doctor(Command program);

/// With all that follows the word `import`, which the importer parses itself.
[[noreturn]] void run_importer(std::vector<std::string> arguments);

inline const std::vector<std::pair<std::string, Optimizer>> optimizers{
    {"sgd", Optimizer::sgd}, {"adam", Optimizer::adam}, {"adamw", Optimizer::adamw}};
inline const std::vector<std::pair<std::string, Split>> splits{{"train", Split::train},
                                                               {"validation", Split::validation},
                                                               {"test", Split::test},
                                                               {"all", Split::all}};

inline const std::vector<std::pair<std::string, ObjectiveKind>> objectives{
    {"classification", ObjectiveKind::classification},
    {"multi-label", ObjectiveKind::multi_label},
    {"regression", ObjectiveKind::regression}};

inline const std::vector<std::pair<std::string, PlanPurpose>> tasks{
    {"train", PlanPurpose::train},
    {"predict", PlanPurpose::predict},
    {"mc-dropout", PlanPurpose::mc_dropout}};

template <class Choice>
std::string word_for(Choice wanted, const std::vector<std::pair<std::string, Choice>>& choices) {
  for (const auto& [word, value] : choices)
    if (value == wanted) return word;
  return {};
}

inline constexpr const char* data_help =
    "Class folders, a CSV (a table, or a list of images), .npz, CIFAR or IDX files, or a zip or "
    "tar archive of them; or digits, "
    "mnist or fashion-mnist";

/// Fails if --input-shape was given and differs from the shape that `source` has.
void check_input_shape(const std::optional<ImageShape>& wanted, ImageShape found,
                       const std::string& source);

}  // namespace convlet::cli

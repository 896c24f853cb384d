// Declares a subcommand's flags. CLI11 parses them, and only command.cpp includes it.
#pragma once

#include <cstdint>
#include <functional>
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
  std::vector<std::string> commands{};  // all the commands that take this flag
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

  /// Valid after the arguments are parsed.
  std::vector<GivenFlag> given_flags() const;

  /// A flag for each row of the table of options, as in add(options_of(flags.device)).
  void add(const Options& options);
  /// A flag that belongs to this command, described in the same way as a row of the table.
  void add(auto& to, const OptionRow& row) { add({"Options", {Option(to, row)}}); }
  /// The table's row with this name, bound to a variable of this command.
  void add(auto& to, std::string_view name) { add(to, row_named(name)); }

  /// It is optional if `to` has a default.
  void positional(const std::string& name, std::string& to, const std::string& help);
  void positionals(const std::string& name, std::vector<std::string>& to, const std::string& help);
  void toggle(const std::string& name, bool& to, const std::string& help);
  /// If the value is wrong, `read` throws a std::exception that says why.
  void option(const Flag& flag, const std::function<void(const std::string&)>& read);

  void text(const Flag& flag, std::string& to);
  void repeated(const Flag& flag, std::vector<std::string>& to);
  /// --seed, the flags of the device, --json and --quiet.
  void common(CommonFlags& flags);
  /// --overwrite, for a command that writes files.
  void overwriting(CommonFlags& flags);
  /// Only --json and --quiet.
  void reporting(CommonFlags& flags);

 private:
  CLI::App* app_;
};

/// Parses the arguments and runs the command they name. Throws UsageError if they are wrong.
void parse_and_run(const std::vector<std::string>& arguments,
                   const std::function<void(Command)>& declare);

// Each is defined in the file with its command's name.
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

/// `arguments` follow the word `import`. The importer parses them itself.
[[noreturn]] void run_importer(std::vector<std::string> arguments);

inline constexpr const char* data_help =
    "Class folders, images beside their masks, a CSV (a table, or a list of images), .npz, CIFAR "
    "or IDX files, or a zip or tar archive of them; or digits, mnist or fashion-mnist";

/// An OptionSpelling, for the library's messages: "--batch-size 16".
std::string spell_as_flag(std::string_view option, std::string_view value);

/// Fails if --input-shape was given and differs from the shape that `source` has.
void check_input_shape(const std::optional<ImageShape>& wanted, ImageShape found,
                       const std::string& source);

}  // namespace convlet::cli

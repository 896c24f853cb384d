#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace convlet {

/// The cause of an Error, for programs to act on. Later releases may add kinds.
enum class ErrorKind {
  input,        ///< data, model text or a model file is wrong, or does not suit the call
  option,       ///< an option's value is out of range, or does not go with another
  io,           ///< a file or a download cannot be read or written
  memory,       ///< the work fits neither the machine nor the limit that was set
  device,       ///< a GPU or one of its libraries failed
  diverged,     ///< the loss stopped being finite
  interrupted,  ///< should_stop said yes, in a call that has no result to give
  internal,     ///< a fault in Convlet
};

/// What Convlet throws. The message names the file or setting, the cause and the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// The first `cause_length` bytes of the message are the cause.
  Error(ErrorKind kind, const std::string& message, std::string option = {},
        std::size_t cause_length = std::string::npos)
      : std::runtime_error(message),
        kind_(kind),
        option_(std::move(option)),
        cause_length_(cause_length) {}

  ErrorKind kind() const { return kind_; }
  /// The option that is at fault or would help, as its struct names it: "batch_size". May be empty.
  const std::string& option() const { return option_; }
  /// The message without its fix.
  std::string_view cause() const { return std::string_view(what()).substr(0, cause_length_); }

 private:
  ErrorKind kind_ = ErrorKind::input;
  std::string option_;
  std::size_t cause_length_ = std::string::npos;
};

/// The loss stopped being finite.
class Diverged : public Error {
 public:
  using Error::Error;
  explicit Diverged(const Error& error) : Error(error) {}
};

/// Writes an option as a front end's users would type it. `value` is empty where only the option is
/// meant, and "true" or "false" for a switch.
using OptionSpelling = std::string (*)(std::string_view name, std::string_view value);

/// Sets how errors and warnings name options, for the whole process. Without it, or with null, they
/// say "batch_size" and "batch_size=16".
void set_option_spelling(OptionSpelling spelling);

}  // namespace convlet

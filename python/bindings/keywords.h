// Keyword arguments, read into the library's option structs. None leaves the library's default.
#pragma once

#include <functional>
#include <string>

#include "app/options/table.h"
#include "python/bindings/values.h"

namespace convlet::python {

/// Throws an Error that says why the value is not valid.
void set_option(const Option& option, nb::handle value);
void convert(nb::handle value, auto& to) { set_option(Option(to, {}), value); }

class Keywords {
 public:
  explicit Keywords(nb::handle given) { rest_.update(given); }

  void take(const Options& options);
  /// For a keyword that belongs to one call, and so has no row in the table.
  void take(const char* name, auto& to) { take({"", {Option(to, {.name = name})}}); }
  void take_with(const char* name, const std::function<void(nb::handle)>& read);
  /// Raises TypeError if a keyword was given that nothing has taken.
  void finish() const;

 private:
  nb::dict rest_;
  nb::list known_;
};

DeviceOptions device_options(Keywords& keywords);
/// These two take the device's keywords too.
PredictOptions predict_options(Keywords& keywords);
SetupOptions setup_options(Keywords& keywords);

/// The table of options, as {heading: {keyword: description}}.
nb::dict option_groups();
/// An OptionSpelling: "lr=0.1".
std::string spell_as_keyword(std::string_view option, std::string_view value);

}  // namespace convlet::python

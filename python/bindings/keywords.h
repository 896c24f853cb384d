// Keyword arguments, read into the library's option structs. None leaves the library's default.
#pragma once

#include <optional>

#include "python/bindings/values.h"

namespace convlet::python {

// Each throws, as a std::exception, why a value does not suit.
void convert(nb::handle value, bool& to);
void convert(nb::handle value, int& to);
void convert(nb::handle value, std::uint64_t& to);
void convert(nb::handle value, double& to);
void convert(nb::handle value, std::string& to);
void convert(nb::handle value, std::filesystem::path& to);
void convert(nb::handle value, std::vector<std::string>& to);
void convert(nb::handle value, std::vector<double>& to);
void convert(nb::handle value, ImageShape& to);
void convert(nb::handle value, Augmentation& to);
void convert(nb::handle value, Split& to);
void convert(nb::handle value, Resize& to);
void convert(nb::handle value, Resample& to);
void convert(nb::handle value, Precision& to);
void convert(nb::handle value, Optimizer& to);
void convert(nb::handle value, Schedule& to);
void convert(nb::handle value, ClassWeights& to);
void convert(nb::handle value, PlanPurpose& to);
void convert(nb::handle value, ObjectiveKind& to);
void convert(nb::handle value, Strategy& to);
template <class Value>
void convert(nb::handle value, std::optional<Value>& to) {
  convert(value, to.emplace());
}

class Keywords {
 public:
  explicit Keywords(nb::handle given) { rest_.update(given); }

  void take(const char* name, auto& to) {
    take_with(name, [&](nb::handle value) { convert(value, to); });
  }
  void take_with(const char* name, const std::function<void(nb::handle)>& read);
  /// Raises TypeError if one was not taken.
  void finish() const;

 private:
  nb::dict rest_;
  nb::list known_;
};

/// Each takes the keywords of the TypedDict of the same name in convlet/options.py.
DeviceOptions device_options(Keywords& keywords);
DatasetOptions reading_options(Keywords& keywords);
PredictOptions predict_options(Keywords& keywords);
/// Those for reading, for the model and for training.
SetupOptions setup_options(Keywords& keywords);

std::string spell_as_keyword(std::string_view option, std::string_view value);

}  // namespace convlet::python

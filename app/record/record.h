// A Record describes one result. The command line prints it as JSON or as text, and the Python
// module turns it into an object, so neither of them lists any fields.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "convlet/evaluate.h"

namespace convlet {

struct Record;
struct ValueList;

/// A matrix whose rows are computed on demand, because all of it might not fit in memory. In Python
/// it is a NumPy array.
struct CountMatrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::function<std::vector<std::int64_t>(std::size_t)> row;
};

struct FieldValue {
  /// Computed only when it is written, and freed afterwards.
  using Deferred = std::function<Record()>;

  /// No value: JSON leaves the key out, and Python has None. For JSON's null, use NaN.
  FieldValue() = default;
  template <class Number>
  requires std::is_arithmetic_v<Number> FieldValue(Number number) {
    if constexpr (std::is_same_v<Number, bool>)
      held = number;
    else
      held =
          static_cast<std::conditional_t<std::is_integral_v<Number>, std::int64_t, double>>(number);
  }
  FieldValue(std::string text) : held(std::move(text)) {}
  FieldValue(const char* text) : held(std::string(text)) {}
  FieldValue(CountMatrix matrix) : held(std::move(matrix)) {}
  explicit FieldValue(Deferred make) : held(std::move(make)) {}
  FieldValue(Record record);
  FieldValue(ValueList list);
  FieldValue(std::pair<double, double> interval);
  template <class Item>
  FieldValue(const std::vector<Item>& items);
  template <class Item>
  FieldValue(const std::optional<Item>& item)
      : FieldValue(item ? FieldValue(*item) : FieldValue()) {}

  std::variant<std::monostate, bool, std::int64_t, double, std::string, CountMatrix, Deferred,
               std::shared_ptr<const Record>, std::shared_ptr<const ValueList>>
      held;
};

struct ValueList {
  std::vector<FieldValue> items{};
  bool is_tuple = false;  // in Python
};

template <class Item>
FieldValue::FieldValue(const std::vector<Item>& items)
    : FieldValue(ValueList{std::vector<FieldValue>(items.begin(), items.end())}) {}

/// A list of `describe(item)` for each item.
ValueList list_of(const auto& items, const auto& describe) {
  ValueList list;
  for (const auto& item : items) list.items.emplace_back(describe(item));
  return list;
}

struct Field {
  Field(std::string name, FieldValue held, std::string heading = {}, std::string shown = {})
      : key(std::move(name)),
        value(std::move(held)),
        title(std::move(heading)),
        text(std::move(shown)) {}
  Field(const Metric& metric) : Field(metric.key, metric.value, metric.title, metric.text()) {}

  std::string key;  // in JSON, and the attribute in Python
  FieldValue value;
  std::string title;  // if set, the field is a column in table_of
  std::string text;   // its cell in that column
  bool in_json = true;
  bool in_python = true;
};

using Fields = std::vector<Field>;
inline Fields fields_of(const std::vector<Metric>& metrics) {
  return {metrics.begin(), metrics.end()};
}

struct Record {
  /// A dict in Python.
  Record(Fields first = {}) : fields(std::move(first)) {}
  Record(std::string python_class, Fields first)
      : type(std::move(python_class)), fields(std::move(first)) {}

  /// In Python, a field replaces an earlier one with the same key.
  Record& add(const Fields& more) { return append(more, true, true); }
  /// For the few places where JSON and Python arrange the same values differently.
  Record& add_json(const Fields& more) { return append(more, true, false); }
  Record& add_python(const Fields& more) { return append(more, false, true); }
  /// Adds rows whose first field is a name. JSON gets a list, and Python a dict by that name.
  Record& add_rows(const char* json_key, const char* python_key, std::vector<Record> rows);

  std::string type;  // its class in convlet.results
  Fields fields;
  std::string text;  // the result in words and tables, for people

 private:
  Record& append(const Fields& more, bool in_json, bool in_python);
};

}  // namespace convlet

#include "app/record/record.h"

namespace convlet {

FieldValue::FieldValue(Record record) : held(std::make_shared<const Record>(std::move(record))) {}
FieldValue::FieldValue(ValueList list) : held(std::make_shared<const ValueList>(std::move(list))) {}
FieldValue::FieldValue(std::pair<double, double> interval)
    : FieldValue(ValueList{{interval.first, interval.second}, true}) {}

Record& Record::append(const Fields& more, bool in_json, bool in_python) {
  for (Field field : more) {
    field.in_json &= in_json;
    field.in_python &= in_python;
    fields.push_back(std::move(field));
  }
  return *this;
}

Record& Record::add_rows(const char* json_key, const char* python_key, std::vector<Record> rows) {
  Record by_name;
  ValueList list;
  for (Record& row : rows) {
    row.fields[0].in_python = false;
    row.fields.shrink_to_fit();
    const std::string name = std::get<std::string>(row.fields[0].value.held);
    by_name.add({{name, list.items.emplace_back(std::move(row))}});
  }
  return add_json({{json_key, list}}).add_python({{python_key, by_name}});
}

}  // namespace convlet

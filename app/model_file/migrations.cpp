#include "app/model_file/migrations.h"

#include <nlohmann/json.hpp>

namespace convlet {
namespace {

using nlohmann::json;

/// `of_format_3` keeps that release's rules for parsing cells, so predictions do not change.
json column_from_format_3(const json& old, bool has_decimal_commas) {
  json column{{"name", old.at("name")}, {"of_format_3", true}};
  if (!old.value("categories", json()).empty()) {
    column.update({{"type", "category"}, {"categories", old["categories"]}});
    return column;
  }
  const json limits = json::array({old.at("least"), old.at("most")});
  column.update({{"type", old.contains("date") ? "date" : "number"},
                 {"date_order", old.value("date", "month first")},
                 {"decimal_mark", has_decimal_commas ? "," : "."},
                 {"range", limits},
                 {"clip", limits},
                 {"marks_missing", old.at("marks_missing")}});
  if (old.at("fill").is_null())
    column["required"] = true;
  else
    column["fill"] = old["fill"];
  // Any word in a numeric column counted as missing, and the file does not list those words.
  if (old["marks_missing"] == true) column["missing"] = json::array({"*"});
  return column;
}

json table_from_format_3(const json& old) {
  const bool has_decimal_commas = old.at("decimal_commas");
  json columns = json::array();
  for (const json& input : old.at("inputs"))
    columns.push_back(column_from_format_3(input, has_decimal_commas));
  for (const json& name : old.at("targets"))
    columns.push_back({{"name", name}, {"type", "target"}});
  if (!old.at("id").get<std::string>().empty())
    columns.push_back({{"name", old["id"]}, {"type", "id"}});
  return {{"columns", columns},
          {"width_without_header", old.at("width_without_header")},
          {"separator", has_decimal_commas ? ";" : ","}};
}

void migrate_3_to_4(Metadata& metadata, const std::function<std::string()>& full_model_text) {
  // Large JPEGs were always decoded at a reduced size.
  metadata.try_emplace("resample", "draft");
  if (const auto table = metadata.extract("table"))
    metadata["data_spec"] =
        json{{"table", table_from_format_3(json::parse(table.mapped()))}}.dump();
  // A checkpoint's settings are compared as text, and older model text leaves some defaults out.
  if (const auto entry = metadata.find("run"); entry != metadata.end()) {
    json run = json::parse(entry->second);
    run.at("settings").at("the model") = full_model_text();
    entry->second = run.dump();
  }
}

}  // namespace

void migrate(Metadata& metadata, int format, const std::function<std::string()>& full_model_text) {
  // Formats 2 and 3 only added layers and optional entries, so formats 1 and 2 are subsets of 3.
  if (format <= 3) migrate_3_to_4(metadata, full_model_text);
}

}  // namespace convlet

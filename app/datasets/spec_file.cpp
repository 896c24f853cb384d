#include "app/datasets/spec_file.h"

#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "app/datasets/load/source.h"
#include "app/formats/data_file.h"
#include "app/samples/table_inputs.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using nlohmann::json;
using nlohmann::ordered_json;

constexpr const char* spec_version_key = "convlet_data_spec";
constexpr std::array date_order_names{"unknown", "month first", "day first"};
constexpr std::array mask_kind_names{"numbers", "palette", "colours"};

template <class Enum>
std::vector<std::string> names_up_to(Enum last) {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(last); ++i)
    names.push_back(to_string(static_cast<Enum>(i)));
  return names;
}

void check_keys(const json& object, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : object.get_ref<const json::object_t&>())
    if (!is_one_of(key, known))
      throw std::invalid_argument(fmt::format("the key '{}' is unknown", printable(key)));
}

// JSON stores an infinite bound as null.
NumberRange interval_from(const json& pair) {
  const NumberRange interval{pair.at(0).is_null() ? -HUGE_VAL : pair[0].get<double>(),
                             pair.at(1).is_null() ? HUGE_VAL : pair[1].get<double>()};
  if (interval.least > interval.most) throw std::invalid_argument("a range ends before it starts");
  return interval;
}

char character_from(const json& text, std::string_view allowed) {
  const std::string word = text;
  if (word.size() != 1 || !contains(allowed, word))
    throw std::invalid_argument(
        fmt::format("'{}' is not one of \"{}\"", printable(word), printable(allowed)));
  return word[0];
}

ordered_json column_json(const ColumnSpec& column, bool with_measurements) {
  ordered_json entry{{"name", column.name}, {"type", to_string(column.type)}};
  const auto add = [&](const char* key, const ordered_json& value, bool is_needed) {
    if (is_needed) entry[key] = value;
  };
  const bool is_dated = column.type == ColumnType::date || column.type == ColumnType::time;
  add("decimal_mark", std::string(1, column.decimal_mark), column.decimal_mark != 0 && !is_dated);
  add("unit", column.unit, !column.unit.empty());
  add("date_order", name_of_value(column.date_order, date_order_names),
      column.type == ColumnType::date);
  add("of_format_3", true, column.is_of_format_3);
  if (column.missing) entry["missing"] = *column.missing;
  add("categories", column.categories, column.type == ColumnType::category);
  add("clip", {column.clip.least, column.clip.most}, column.clip != NumberRange{});
  if (column.fill) entry["fill"] = *column.fill;
  add("required", true, column.is_required);
  add("range", {column.range.least, column.range.most},
      with_measurements && column.range != NumberRange{});
  add("offset", column.offset, with_measurements && column.offset != 0);
  add("marks_missing", true, with_measurements && column.marks_missing);
  return entry;
}

ColumnSpec column_from(const json& entry, bool with_measurements) {
  check_keys(entry, {"name", "type", "decimal_mark", "unit", "date_order", "of_format_3", "missing",
                     "categories", "clip", "fill", "required", "range", "offset", "marks_missing"});
  ColumnSpec column{entry.at("name"),
                    value_named<ColumnType>(entry, "type", names_up_to(ColumnType::ignored))};
  column.is_of_format_3 = entry.value("of_format_3", false);
  // Keys left over from another column type are ignored, unless ignoring them would change the
  // result.
  const bool has_numbers = column.type < ColumnType::target && column.type != ColumnType::category;
  if (column.type <= ColumnType::target && !has_numbers)
    for (const char* key :
         {"fill", "required", column.type == ColumnType::target ? "clip" : "missing"})
      if (entry.contains(key) && !entry[key].empty())
        throw std::invalid_argument(
            fmt::format("a {} cannot have '{}'", to_string(column.type), key));
  if (column.type == ColumnType::category) {
    column.categories = entry.value("categories", std::vector<std::string>());
    if (column.categories.size() > most_categories ||
        (with_measurements && column.categories.empty()))
      throw std::invalid_argument(
          fmt::format("a column needs 1 to {} categories", most_categories));
    return column;
  }
  if (entry.contains("decimal_mark"))
    column.decimal_mark = character_from(entry["decimal_mark"], ".,");
  read_enum(entry, "date_order", date_order_names, column.date_order);
  column.unit = lower_case(entry.value("unit", ""));
  if (entry.contains("missing"))
    for (std::vector<std::string>& words = column.missing.emplace();
         const json& word : entry["missing"])
      words.push_back(word.is_number() ? word.dump() : word.get<std::string>());
  if (entry.contains("clip")) column.clip = interval_from(entry["clip"]);
  if (entry.contains("fill")) column.fill = entry["fill"].get<double>();
  column.is_required = entry.value("required", false);
  if (!with_measurements) return column;
  if (column.type < ColumnType::target && column.decimal_mark == 0) column.decimal_mark = '.';
  if (entry.contains("range")) column.range = interval_from(entry["range"]);
  column.offset = entry.value("offset", 0.0);
  column.marks_missing = entry.value("marks_missing", false);
  return column;
}

/// Without the code that the JSON library puts before its messages.
std::string cause_of(const std::exception& error) {
  const std::string_view text = error.what();
  return printable(text.starts_with('[') ? text.substr(text.find(' ') + 1) : text, 300);
}

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return std::filesystem::absolute(file).lexically_normal().parent_path();
}

DataSpec spec_from(const json& stored) {
  check_keys(stored, {spec_version_key, "source", "layout", "objective", "classes", "shape",
                      "resize", "resample", "invert", "pixels", "image_column", "group",
                      "group_pattern", "table", "masks"});
  if (stored.at(spec_version_key) != 1)
    throw std::invalid_argument("this release reads only version 1");
  DataSpec spec{stored.at("source")};
  if (stored.contains("layout"))
    spec.layout = layout_names.at(value_named<std::size_t>(stored, "layout", layout_names));
  if (stored.contains("objective"))
    spec.objective =
        value_named<ObjectiveKind>(stored, "objective", names_up_to(all_objectives.back()));
  spec.classes = stored.value("classes", std::vector<std::string>());
  if (stored.contains("shape")) spec.shape = ImageShape::parse(stored["shape"].get<std::string>());
  read_enum(stored, "resize", resize_names, spec.resize);
  if (stored.contains("resample"))
    spec.resample = value_named<Resample>(stored, "resample", resample_names);
  spec.invert = stored.value("invert", false);
  if (stored.contains("pixels")) {
    const json& pixels = stored["pixels"];
    check_keys(pixels, {"type", "scale", "white"});
    spec.pixels = {value_named<PixelType>(pixels, "type", pixel_type_names),
                   value_named<NumberScale>(pixels, "scale", number_scale_names),
                   pixels.value("white", 0.0)};
    if (spec.pixels->scale == NumberScale::unscaled) spec.pixels->type = PixelType::float32;
  }
  if (stored.contains("masks")) spec.masks = masks_from_json(stored["masks"]);
  spec.image_column = stored.value("image_column", "");
  spec.grouping = {stored.value("group", ""), stored.value("group_pattern", "")};
  if (stored.contains("table")) spec.table = table_from_json(stored["table"], false);
  if (spec.layout == "table" && stored.contains("table") && spec.table.inputs.empty())
    throw std::invalid_argument("no column is a number, a category, a date or a time");
  return spec;
}

}  // namespace

std::size_t index_of_name(const json& object, const char* key,
                          const std::vector<std::string>& names) {
  const std::string name = object.at(key);
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw std::invalid_argument(fmt::format("'{}' cannot be '{}', only one of {}", key,
                                            printable(name), fmt::join(names, ", ")));
  return found - names.begin();
}

ordered_json masks_json(const MaskSpec& masks) {
  ordered_json stored{{"kind", name_of_value(masks.kind, mask_kind_names)},
                      {"values", masks.values}};
  if (masks.ignored) stored["ignored"] = *masks.ignored;
  if (masks.is_blurred) stored["blurred"] = true;
  if (!masks.palette.empty()) stored["palette"] = masks.palette;
  return stored;
}

MaskSpec masks_from_json(const json& stored) {
  check_keys(stored, {"kind", "values", "ignored", "blurred", "palette"});
  MaskSpec masks{value_named<MaskKind>(stored, "kind", mask_kind_names), stored.at("values"),
                 stored.value("palette", std::vector<int>())};
  if (stored.contains("ignored")) masks.ignored = stored["ignored"].get<int>();
  masks.is_blurred = stored.value("blurred", false);
  const std::set<int> values(masks.values.begin(), masks.values.end());
  if (values.size() != masks.values.size() || values.size() < 2 ||
      values.size() > (masks.is_blurred ? 2 : 255))
    throw std::invalid_argument("masks need 2 to 255 different values, and 2 if they are blurred");
  if (*values.begin() < (masks.kind == MaskKind::numbers ? -0xFFFFFF : 0) ||
      *values.rbegin() > (masks.kind == MaskKind::palette ? 255 : 0xFFFFFF) ||
      masks.palette.size() > 256)
    throw std::invalid_argument("a value of the masks is out of range");
  return masks;
}

ordered_json table_json(const TableSpec& table, bool with_measurements) {
  ordered_json stored{{"columns", ordered_json::array()}};
  for (const std::vector<ColumnSpec>* list : {&table.inputs, &table.others})
    for (const ColumnSpec& column : *list)
      stored["columns"].push_back(column_json(column, with_measurements));
  if (table.width_without_header > 0) stored["width_without_header"] = table.width_without_header;
  if (with_measurements && table.separator == ';') stored["separator"] = ";";
  return stored;
}

TableSpec table_from_json(const json& stored, bool with_measurements) {
  check_keys(stored, {"columns", "width_without_header", "separator"});
  TableSpec table{{},
                  {},
                  std::max(stored.value("width_without_header", 0), 0),
                  stored.contains("separator") ? character_from(stored["separator"], ",;") : ',',
                  with_measurements};
  std::int64_t inputs = 0;
  std::set<std::string> names;
  for (const json& entry : stored.at("columns").get_ref<const json::array_t&>()) {
    const ColumnSpec column = [&] {
      try {
        return column_from(entry, with_measurements);
      } catch (const std::exception& error) {
        throw std::invalid_argument(fmt::format(
            "in the column '{}', {}", printable(entry.value("name", "")), cause_of(error)));
      }
    }();
    if (!column.name.empty() && !names.insert(column.name).second && !with_measurements)
      throw std::invalid_argument(
          fmt::format("the column '{}' is listed twice", printable(column.name)));
    (column.type < ColumnType::target ? table.inputs : table.others).push_back(column);
    inputs += input_count(column);
  }
  if (inputs > 1 << 28) throw std::invalid_argument("it has too many inputs");
  return table;
}

void DataSpec::save(const std::filesystem::path& path) const {
  // The source is stored relative to the spec's folder, so that the two can be moved together.
  std::error_code ignored;
  const std::filesystem::path relative = std::filesystem::absolute(source, ignored)
                                             .lexically_normal()
                                             .lexically_proximate(folder_of(path));
  const bool is_a_name =
      source.empty() ||
      (layout == "idx" && !std::filesystem::exists(source, ignored) && !contains(source, "/"));
  ordered_json stored{{spec_version_key, 1},
                      {"source", is_a_name ? source : relative.generic_string()}};
  const auto add = [&](const char* key, const auto& value) {
    if (!value.empty()) stored[key] = value;
  };
  add("layout", layout);
  if (objective) stored["objective"] = to_string(*objective);
  add("classes", classes);
  if (table.inputs.empty()) {
    if (shape) stored["shape"] = shape->to_string();
    stored["resize"] = name_of_value(resize, resize_names);
    if (resample) stored["resample"] = name_of_value(*resample, resample_names);
    stored["invert"] = invert;
    if (pixels)
      stored["pixels"] = {{"type", name_of_value(pixels->type, pixel_type_names)},
                          {"scale", name_of_value(pixels->scale, number_scale_names)},
                          {"white", pixels->white}};
  }
  if (masks) stored["masks"] = masks_json(*masks);
  add("image_column", image_column);
  add("group", grouping.column);
  add("group_pattern", grouping.pattern);
  if (!table.inputs.empty() || !table.others.empty()) stored["table"] = table_json(table, false);
  replace_file(path, stored.dump(2, ' ', false, json::error_handler_t::replace) + "\n");
}

DataSpec DataSpec::load(const std::filesystem::path& path) try {
  constexpr int deepest = 8;
  const json stored =
      json::parse(read_data_file(path, 256 << 20),
                  [](int depth, auto /*event*/, auto& /*value*/) { return depth < deepest; });
  if (!stored.contains(spec_version_key))
    fail("{} is not a data spec; give the data itself, or a file of `convlet data --save-spec`",
         path.string());
  DataSpec spec = spec_from(stored);
  if (spec.source.empty()) throw std::invalid_argument("its source is empty");
  const std::filesystem::path source = (path.parent_path() / spec.source).lexically_normal();
  std::error_code ignored;
  if (spec.layout != "idx" || contains(spec.source, "/") ||
      std::filesystem::exists(source, ignored))
    spec.source = source.string();
  return spec;
} catch (const json::exception& error) {
  fail("{} is not a valid data spec: {}; correct it", path.string(), cause_of(error));
} catch (const std::invalid_argument& error) {
  fail("{} is not a valid data spec: {}; correct it", path.string(), error.what());
}

bool is_spec_file(const std::string& path) {
  return lower_case(path).ends_with(".json") && is_data_file(path);
}

DatasetOptions following(const DataSpec& saved, DatasetOptions options) {
  const bool has_model = options.spec.pixels || !options.spec.table.inputs.empty();
  if (options.target.empty() && options.label_column.empty()) {
    if (saved.layout != "folders") options.target = saved.table.names_of(ColumnType::target);
    if (!options.objective) options.objective = saved.objective;
    if (options.class_names.empty() && options.objective == saved.objective)
      options.class_names = saved.classes;
  }
  if (!has_model) {
    if (!options.shape) options.shape = saved.shape;
    if (!options.resize) options.resize = saved.resize;
    if (!options.invert) options.invert = saved.invert;
    options.spec.pixels = saved.pixels;
    if (options.objective == saved.objective) options.spec.masks = saved.masks;
  }
  if (!options.spec.resample) options.spec.resample = saved.resample;
  if (options.image_column.empty()) options.image_column = saved.image_column;
  if (options.group.empty() && options.group_pattern.empty()) {
    options.group = saved.grouping.column;
    options.group_pattern = saved.grouping.pattern;
  }
  if (options.spec.table.inputs.empty()) {
    options.spec.table = saved.table;
    std::erase_if(options.spec.table.inputs, [&](const ColumnSpec& column) {
      return std::ranges::count(options.target, column.name) > 0;
    });
  }
  options.spec.layout = saved.layout;
  return options;
}

}  // namespace convlet

#include "python/bindings/results.h"

#include "app/results/predictions.h"

namespace convlet::python {
namespace {

struct ObjectMaker {
  nb::object operator()(std::monostate /*none*/) const { return nb::none(); }
  nb::object operator()(const auto& number) const { return nb::cast(number); }
  nb::object operator()(const std::string& text) const { return to_str(text); }
  nb::object operator()(const FieldValue::Deferred& make) const { return to_python(make()); }

  nb::object operator()(const CountMatrix& matrix) const {
    std::vector<std::int64_t> counts;
    for (std::size_t row = 0; row < matrix.rows; ++row)
      std::ranges::copy(matrix.row(row), std::back_inserter(counts));
    return to_array(std::move(counts), {matrix.rows, matrix.columns});
  }

  nb::object operator()(const std::shared_ptr<const ValueList>& list) const {
    nb::list items;
    for (const FieldValue& item : list->items) items.append(std::visit(*this, item.held));
    if (list->is_tuple) return nb::tuple(items);
    return items;
  }

  nb::object operator()(const std::shared_ptr<const Record>& record) const {
    nb::dict fields;
    for (const Field& field : record->fields)
      if (field.in_python) fields[to_str(field.key)] = std::visit(*this, field.value.held);
    if (record->type.empty()) return fields;
    if (!record->text.empty()) fields["_text"] = to_str(record->text);
    return classes.attr(record->type.c_str())(**fields);
  }

  nb::module_ classes = nb::module_::import_("convlet.results");
};

nb::object as_bools(const nb::object& bytes) { return bytes.attr("view")("bool"); }

/// One array if the images have one size, or else a list of arrays. None if the field was not kept.
/// `depth` is the size of a last axis, or 0 for none. The field is freed, image by image.
template <class Value>
nb::object per_pixel(std::vector<PredictedMask>& masks, std::vector<Value> PredictedMask::*field,
                     std::size_t depth = 0) {
  if ((masks[0].*field).empty()) return nb::none();
  const auto shape_of = [&](const PredictedMask& mask) {
    std::vector<std::size_t> shape(depth > 0 ? 3 : 2, depth);
    shape[0] = mask.height, shape[1] = mask.width;
    return shape;
  };
  std::vector<std::size_t> shape = shape_of(masks[0]);
  if (std::ranges::any_of(masks, [&](const auto& mask) { return shape_of(mask) != shape; })) {
    nb::list arrays;
    for (PredictedMask& mask : masks)
      arrays.append(to_array(std::move(mask.*field), shape_of(mask)));
    return arrays;
  }
  std::vector<Value> all;
  all.reserve(masks.size() * (masks[0].*field).size());
  for (PredictedMask& mask : masks) {
    const std::vector<Value> one = std::move(mask.*field);
    all.insert(all.end(), one.begin(), one.end());
  }
  shape.insert(shape.begin(), masks.size());
  return to_array(std::move(all), shape);
}

}  // namespace

nb::object to_python(const FieldValue& value) { return std::visit(ObjectMaker(), value.held); }

PredictionArrays::PredictionArrays(const Model& model, const Sampling& sampling,
                                   const PredictOptions& options) {
  ColumnChoice choice = ColumnChoice::of(sampling, model.calibration());
  choice.unknown = options.unknown;
  choice.mask_file = !options.save_masks.empty();
  has_referral_ = choice.abstain;
  const auto columns_for = [&, choice](bool passes) {
    ColumnChoice chosen = choice;
    chosen.has_passes = passes;
    return results_of(model.objective()).columns(output_names(model), chosen);
  };
  // The arrays exist even with one pass. The probabilities are copied as a block, which is faster.
  for (const PredictionColumn& column : columns_for(true))
    if (column.number && column.attribute != "probabilities")
      arrays_[column.attribute].columns->push_back(column);
  // Every task has these, even if its CSV does not.
  for (const auto& [name, field] : {std::pair{"confidence", &Prediction::confidence},
                                    {"entropy", &Prediction::entropy},
                                    {"std", &Prediction::standard_deviation},
                                    {"mutual_information", &Prediction::mutual_information},
                                    {"variation_ratio", &Prediction::variation_ratio}})
    if (!arrays_.contains(name)) arrays_[name].columns->push_back({name, field});
  std::map<std::string, int> counts;
  for (const PredictionColumn& column : columns_for(choice.has_passes)) {
    const bool is_one_of_many = column.number && column.name != column.attribute;
    layout_.append(
        nb::make_tuple(to_str(column.name), to_str(column.attribute),
                       is_one_of_many ? nb::cast(counts[column.attribute]++) : nb::none()));
    if (column.mask != nullptr) mask_name_ = column.mask, mask_members_ = column.members;
  }
}

void PredictionArrays::add(Prediction&& row) {
  for (auto& [name, array] : arrays_)
    for (const PredictionColumn& column : *array.columns)
      array.values.push_back(static_cast<float>(column.number(row)));
  if (mask_members_ != nullptr) {
    mask_.resize(mask_.size() + row.probabilities.size());
    for (const int member : row.*mask_members_) mask_[probabilities_.size() + member] = 1;
  }
  if (!row.input.empty()) inputs_.push_back(std::move(row.input));
  if (row.label) true_labels_.push_back(std::move(*row.label));
  if (row.group) groups_.push_back(std::move(*row.group));
  class_index_.push_back(row.class_index);
  probabilities_.insert(probabilities_.end(), row.probabilities.begin(), row.probabilities.end());
  features_.insert(features_.end(), row.features.begin(), row.features.end());
  unknown_.push_back(row.unknown ? 1 : 0);
  abstain_.push_back(row.abstain ? 1 : 0);
  if (row.mask.height > 0) predicted_masks_.push_back(std::move(row.mask));
}

nb::object PredictionArrays::finish(PredictResult result, const Model& model) && {
  const std::size_t count = class_index_.size(), classes = model.classes().size();
  nb::object all = to_python(Record("Predictions", fields_of(result.sampling))
                                 .add({{"device", record_of(result.device)},
                                       {"objective", to_string(model.objective())},
                                       {"report", unless_empty(result.report)}}));
  all.attr("_layout") = layout_;
  all.attr("classes") = to_list(model.classes());
  all.attr("target_names") = to_list(model.target_names());
  if (predicted_masks_.empty()) {
    all.attr("probabilities") = to_array(std::move(probabilities_), {count, classes});
  } else {
    all.attr("probabilities") = per_pixel(predicted_masks_, &PredictedMask::probabilities, classes);
    nb::list heights, widths, files;
    for (const PredictedMask& mask : predicted_masks_) {
      heights.append(mask.height);
      widths.append(mask.width);
      files.append(to_str(mask.file));
    }
    all.attr("height") = heights;
    all.attr("width") = widths;
    if (!predicted_masks_[0].file.empty()) all.attr("mask_files") = files;
    all.attr("masks") = per_pixel(predicted_masks_, &PredictedMask::classes);
    all.attr("entropy_maps") = per_pixel(predicted_masks_, &PredictedMask::entropy);
    all.attr("mutual_information_maps") =
        per_pixel(predicted_masks_, &PredictedMask::mutual_information);
  }
  all.attr("class_index") = to_array(std::move(class_index_));
  all.attr("samples") = to_array(std::move(result.samples));
  for (auto& [name, array] : arrays_) {
    const std::size_t width = array.columns->size();
    const bool is_matrix = width > 1 || array.columns->front().is_in_list;
    all.attr(name.c_str()) = to_array(std::move(array.values),
                                      is_matrix ? std::vector{count, width} : std::vector{count});
  }
  if (mask_name_ != nullptr)
    all.attr(mask_name_) = as_bools(to_array(std::move(mask_), {count, classes}));
  if (arrays_.contains("distance")) all.attr("unknown") = as_bools(to_array(std::move(unknown_)));
  if (has_referral_) all.attr("abstain") = as_bools(to_array(std::move(abstain_)));
  if (!result.selected.empty())
    all.attr("selected") =
        to_array(std::vector<std::int64_t>(result.selected.begin(), result.selected.end()));
  if (const std::size_t size = features_.size(); size > 0)
    all.attr("features") = to_array(std::move(features_), {count, size / count});
  if (!inputs_.empty()) all.attr("inputs") = to_list(inputs_);
  if (true_labels_.size() == count) all.attr("true_labels") = to_list(true_labels_);
  if (groups_.size() == count) all.attr("groups") = to_list(groups_);
  return all;
}

}  // namespace convlet::python

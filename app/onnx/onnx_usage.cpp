#include "app/onnx/onnx_usage.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "app/datasets/spec_file.h"
#include "app/model_file/model_file.h"
#include "app/samples/table_inputs.h"
#include "app/tasks/fitting.h"
#include "app/tasks/output.h"
#include "app/tasks/registry.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using nlohmann::json;

const char* name_of_type(int type) {
  return type == OnnxWriter::uint8_type    ? "uint8"
         : type == OnnxWriter::uint16_type ? "uint16"
         : type == OnnxWriter::double_type ? "float64"
                                           : "float32";
}

/// Each step goes into the metadata and the instructions together.
class Usage {
 public:
  Usage(const ModelState& model, const OnnxInput& input) : model_(model), input_(input) {}

  ExportResult describe(const ExportOptions& options) {
    Metadata stored = description_of(model_);
    for (const char* key : {"classes", "model"}) result_.metadata[key] = stored[key];
    if (!model_.assumption_warning().empty()) result_.metadata["assumed"] = stored["assumed"];
    if (!input_.is_raw) result_.metadata["input_shape"] = stored["input_shape"];
    if (model_.kind() != default_objective)
      result_.metadata["objective"] = json{{"kind", to_string(model_.kind())}}.dump();
    describe_input();
    if (model_.is_table()) describe_columns();
    describe_range();
    if (!model_.is_table()) describe_size();
    describe_centring(stored);
    result_.metadata["preprocessing"] = steps_.dump();
    describe_output(options);
    return std::move(result_);
  }

 private:
  void say(std::string_view title, const std::string& text) {
    result_.instructions += fmt::format("{:8}{}\n", title, text);
  }

  void describe_input() {
    std::vector<std::string> sizes{"batch"};
    for (const auto& size : input_.sample)
      sizes.push_back(std::visit([](const auto& one) { return fmt::to_string(one); }, size));
    // The graph inverts and standardizes, so these three leave the input as it is.
    steps_ = {{"dtype", name_of_type(input_.type)}, {"invert", false}, {"mean", {0}}, {"std", {1}}};
    std::string text = fmt::format("{}: {} of ({})", input_.name, name_of_type(input_.type),
                                   fmt::join(sizes, ", "));
    if (const int channels = model_.shape().channels; !model_.is_table()) {
      steps_["layout"] = input_.is_raw ? "NHWC" : "NCHW";
      if (can_convert(channels, 3)) {
        const std::string mode = input_.is_raw ? "RGB or grey" : channels == 3 ? "RGB" : "grey";
        steps_["channels"] = mode;
        text += ", " + mode;
      }
    }
    say("input", text);
    if (!steps_.contains("channels") || !input_.white) return;
    steps_["decoding"] = {"exif_orientation", "transparency_over_white"};
    say("decode", "turn a photo upright by its EXIF orientation, and lay transparency over white");
  }

  void describe_columns() {
    TableSpec table = model_.preparation.table;
    const std::vector<float> means =
        model_.normalization.for_channels(model_.shape().channels).mean;
    for (std::size_t place = 0; ColumnSpec & column : table.inputs) {
      if (column.type != ColumnType::category && !column.is_required && !column.fill)
        column.fill = means[place] + column.offset;
      place += input_count(column);
      column.offset = 0;
      column.range = {};
    }
    result_.metadata["data_spec"] =
        nlohmann::ordered_json{{"table", table_json(table, true)}}.dump();
    say("columns", "encode, fill and clip them as the metadata's data_spec lists them");
  }

  void describe_range() {
    if (!input_.white) {
      steps_["number_scale"] = "unscaled";
      return say("range", "the numbers in their own units, not standardized");
    }
    steps_["pixel_range"] = {0, static_cast<int>(*input_.white)};
    std::string text = fmt::format("0 for black and {} for white", *input_.white);
    const PixelSpec pixels = model_.pixel_spec().value_or(PixelSpec{});
    const bool is_signed = pixels.scale == NumberScale::signed_pixels;
    if (const double black = is_signed ? -1 : 0, white = is_signed ? 1 : pixels.white;
        white > 0 && (is_signed || (white != 1 && white != 255 && white != 65535))) {
      steps_["source_range"] = {black, white};
      text += fmt::format(", where the training arrays had {} and {}", black, white);
    }
    say("range", text + "; do not invert or standardize");
    const Background background = model_.preparation.background;
    if (background == Background::mixed) return;
    const char* shade =
        (background == Background::dark) != model_.preparation.invert ? "dark" : "light";
    steps_["background"] = shade;
    say("ground", fmt::format("the training images had a {} background", shade));
  }

  void describe_size() {
    const Preparation& preparation = model_.preparation;
    const auto [channels, height, width] = model_.shape();
    if (preparation.resample == Resample::draft) {
      const int least_height = (3 * height + 1) / 2, least_width = (3 * width + 1) / 2;
      steps_["jpeg_draft"] = {least_height, least_width};
      say("decode",
          fmt::format("a JPEG after Pillow's draft(None, ({}, {}))", least_width, least_height));
    }
    if (model_.task().format.is_mask) return say("size", "any; do not resize");
    if (input_.is_raw) return say("size", "any, since the graph resizes");
    steps_["size"] = {height, width};
    steps_["resize"] = resize_names.at(static_cast<std::size_t>(preparation.resize));
    const char* filter =
        resample_names.at(static_cast<std::size_t>(filter_of(preparation.resample)));
    steps_["resample"] = filter;
    const std::string filter_text =
        preparation.resample == Resample::bilinear_no_antialias
            ? "a bilinear filter with no antialiasing, as OpenCV's INTER_LINEAR"
            : fmt::format("Pillow's {} filter", filter);
    say("size", fmt::format("{} to {} high and {} wide, with {}",
                            preparation.resize == Resize::crop ? "crop the middle and resize it"
                                                               : "stretch",
                            height, width, filter_text));
  }

  void describe_centring(const Metadata& stored) {
    const std::optional<GlyphFrame>& frame = model_.preparation.glyphs;
    if (!frame) return;
    const bool has_dark_ink = frame->dark_ink != model_.preparation.invert;
    steps_["centring"] = json::parse(stored.at("glyphs"));
    steps_["centring"]["dark_ink"] = has_dark_ink;
    say("centre",
        fmt::format("put a drawing on {} by {} pixels as {}, {:g} pixels on its longer side, with "
                    "the centre of its {} at ({:.1f}, {:.1f})",
                    model_.shape().width, model_.shape().height,
                    has_dark_ink ? "dark ink on white" : "light ink on black", frame->size,
                    frame->by_mass ? "mass" : "box", frame->x, frame->y));
  }

  void describe_output(const ExportOptions& options) {
    const std::vector<std::string>& names = model_.targets.names;
    const TaskFiles& task = model_.task().files;
    const Instruct instruct = [&](std::string_view title, const std::string& text) {
      say(title, text);
    };
    std::string axes = std::to_string(names.size());
    for (const std::string& axis : task.further_axes()) axes += ", " + axis;
    say("output", fmt::format("{}: (batch, {}), for {}", task.output_names(), axes,
                              printable(fmt::format("{}", fmt::join(names, ", ")), 60)));
    task.describe_outputs(model_, instruct, result_.metadata);
    const std::optional<Calibration> calibration = exported_calibration(model_, options);
    if (options.keep_dropout)
      say("passes", fmt::format("average {} runs{}",
                                calibration ? std::to_string(calibration->mc_samples) : "many",
                                task.averaging_note()));
    json rules = json::object();
    model_.task().calibration.describe(model_, calibration, options, instruct, rules);
    if (calibration) rules["mc_samples"] = calibration->mc_samples;
    if (!rules.empty()) result_.metadata["calibration"] = rules.dump();
  }

  const ModelState& model_;
  const OnnxInput& input_;
  json steps_;
  ExportResult result_;
};

}  // namespace

std::optional<Calibration> exported_calibration(const ModelState& model,
                                                const ExportOptions& options) {
  const std::optional<Calibration>& calibration = model.fitted.calibration;
  if (calibration && (calibration->mc_samples > 0) == options.keep_dropout) return calibration;
  return std::nullopt;
}

ExportResult usage_of(const ModelState& model, const OnnxInput& input,
                      const ExportOptions& options) {
  return Usage(model, input).describe(options);
}

}  // namespace convlet

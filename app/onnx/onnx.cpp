// Translates a model's forward graph into ONNX's operators.
#include <array>
#include <map>
#include <numbers>

#include "app/onnx/onnx_usage.h"
#include "app/tasks/inference.h"
#include "app/tasks/output.h"
#include "convlet/model.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet {
namespace {

using Sizes = OnnxWriter::Sizes;

OnnxWriter::Attributes window_attributes(const Window& w) {
  return {{"kernel_shape", Sizes{w.y.size, w.x.size}},
          {"strides", Sizes{w.y.stride, w.x.stride}},
          {"pads", Sizes{w.y.pad_before, w.x.pad_before, w.y.pad_after, w.x.pad_after}}};
}

/// Each call writes one node of Convlet's, and returns the name of its result.
class Translation {
 public:
  Translation(OnnxWriter& onnx, const Node& node, OnnxWriter::Names inputs)
      : onnx_(onnx), node_(node), in_(std::move(inputs)) {}

  std::string operator()(const op::ScalePixels& /*op*/) {
    return emit("Div", {emit("Sub", {in_[0], in_[1]}), in_[2]});
  }
  std::string operator()(const op::Conv& op) {
    OnnxWriter::Attributes attributes = window_attributes(op.window);
    attributes["dilations"] = Sizes{op.window.y.dilation, op.window.x.dilation};
    attributes["group"] = op.groups;
    return emit("Conv", in_, attributes);
  }
  /// In a forward graph, this is a transposed convolution.
  std::string operator()(const op::ConvGradInput& op) {
    return emit("ConvTranspose", in_, window_attributes(op.conv.window));
  }
  std::string operator()(const op::AddBias& /*op*/) {
    return emit("Add", {in_[0], over_pixels(in_[1], {1, 2})});
  }
  std::string operator()(const op::Upsample& op) {
    const std::array<float, 4> scales{1, 1, static_cast<float>(op.y), static_cast<float>(op.x)};
    const char* between = op.align_corners ? "align_corners" : "half_pixel";
    return emit("Resize", {in_[0], "", onnx_.constant(scales, {4})},
                {{"mode", op.bilinear ? "linear" : "nearest"},
                 {"coordinate_transformation_mode", op.bilinear ? between : "asymmetric"},
                 {"nearest_mode", "floor"}});
  }
  std::string operator()(const op::Linear& /*op*/) { return emit("Gemm", in_, {{"transB", 1}}); }
  std::string operator()(const op::Add& /*op*/) { return emit("Add", in_); }
  std::string operator()(const op::Multiply& /*op*/) {
    const bool is_flat = node_.inputs[1].type.layout == Layout::matrix;
    return emit("Mul", {in_[0], is_flat ? over_pixels(in_[1], {2, 3}) : in_[1]});
  }
  std::string operator()(const op::Concat& /*op*/) { return emit("Concat", in_, {{"axis", 1}}); }
  std::string operator()(const op::Transpose& /*op*/) { return emit("Flatten", in_); }
  std::string operator()(const op::MaxPool& op) {
    if (is_global(op.window)) return emit("GlobalMaxPool", in_);
    return emit("MaxPool", in_, window_attributes(op.window));
  }
  std::string operator()(const op::AvgPool& op) {
    if (is_global(op.window)) return emit("GlobalAveragePool", in_);
    OnnxWriter::Attributes attributes = window_attributes(op.window);
    attributes["count_include_pad"] = op.count_padding ? 1 : 0;
    return emit("AveragePool", in_, attributes);
  }
  std::string operator()(const op::Scale& /*op*/) {
    const std::string scaled = emit("Mul", {in_[0], over_pixels(in_[1], {1, 2})});
    return in_.size() < 3 ? scaled : emit("Add", {scaled, over_pixels(in_[2], {1, 2})});
  }
  std::string operator()(const op::BatchNorm& op) {
    return emit("BatchNormalization", {in_[0], in_[3], in_[4], in_[1], in_[2]},
                {{"epsilon", op.epsilon}});
  }
  /// Built from basic ops, since ONNX's LayerNormalization only works on the last axes.
  std::string operator()(const op::LayerNorm& op) {
    const auto mean = [&](const std::string& x) {
      return emit("ReduceMean", {x}, {{"axes", Sizes{1}}});
    };
    const std::string centred = emit("Sub", {in_[0], mean(in_[0])});
    const std::string variance = mean(emit("Mul", {centred, centred}));
    return emit("Div",
                {centred, emit("Sqrt", {emit("Add", {variance, onnx_.scalar(op.epsilon)})})});
  }

  std::string operator()(const op::Activate& op) {
    const auto hardsigmoid = [&] { return emit("HardSigmoid", in_, {{"alpha", 1.0 / 6}}); };
    switch (op.kind) {
      case Activation::relu: return emit("Relu", in_);
      case Activation::relu6: return emit("Clip", {in_[0], onnx_.scalar(0), onnx_.scalar(6)});
      case Activation::leaky_relu: return emit("LeakyRelu", in_, {{"alpha", op.alpha}});
      case Activation::elu: return emit("Elu", in_, {{"alpha", op.alpha}});
      case Activation::silu: return emit("Mul", {in_[0], emit("Sigmoid", in_)});
      case Activation::tanh: return emit("Tanh", in_);
      case Activation::sigmoid: return emit("Sigmoid", in_);
      case Activation::hardsigmoid: return hardsigmoid();
      case Activation::hardswish: return emit("Mul", {in_[0], hardsigmoid()});
      case Activation::gelu: break;
    }
    const std::string erf = emit("Erf", {emit("Div", {in_[0], onnx_.scalar(std::numbers::sqrt2)})});
    return emit("Mul",
                {emit("Mul", {in_[0], emit("Add", {erf, onnx_.scalar(1)})}), onnx_.scalar(0.5)});
  }

  /// Built from basic ops, since runtimes remove ONNX's own Dropout when they optimize.
  std::string operator()(const op::Dropout& op) {
    const std::string draws = emit(
        "RandomUniformLike", {op.whole_channels ? emit("GlobalAveragePool", {in_[0]}) : in_[0]});
    const std::string mask = emit("Cast", {emit("Greater", {draws, onnx_.scalar(op.chance)})},
                                  {{"to", OnnxWriter::float_type}});
    return emit("Mul", {in_[0], emit("Div", {mask, onnx_.scalar(1 - op.chance)})});
  }

  std::string operator()(const auto& op) {
    fail(ErrorKind::internal, "ONNX export does not know the op {}", op.name);
  }

 private:
  std::string emit(const char* kind, const OnnxWriter::Names& inputs,
                   const OnnxWriter::Attributes& attributes = {}) {
    return onnx_.node(kind, inputs, attributes);
  }
  bool is_global(const Window& w) const {
    const TensorType& x = node_.inputs[0].type;
    return w.y.size == x.h && w.x.size == x.w &&
           w.y.pad_before + w.y.pad_after + w.x.pad_before + w.x.pad_after == 0;
  }
  /// Adds axes to a factor so that it broadcasts over input 0, if that is an image.
  std::string over_pixels(const std::string& factor, const Sizes& axes) {
    if (node_.inputs[0].type.layout == Layout::matrix) return factor;
    return emit("Unsqueeze", {factor, onnx_.integers(axes)});
  }

  OnnxWriter& onnx_;
  const Node& node_;
  OnnxWriter::Names in_;
};

/// The names of the constants, by region and offset.
std::map<std::pair<Region, int>, std::string> write_constants(OnnxWriter& onnx,
                                                              const ModelState& model,
                                                              const std::string& prefix) {
  std::map<std::pair<Region, int>, std::string> names;
  const std::map<std::string, Tensor> tensors = model.tensors();
  for (const Weight& weight : model.shape_graph.weights)
    names[{weight.location.region, weight.location.offset}] = onnx.constant(
        tensors.at(weight.name).values(), weight.type.dimensions(), prefix + weight.name);
  const int channels = model.shape().channels;
  const auto [mean, deviation] = model.normalization.for_channels(channels);
  names[{Region::normalization, 0}] = onnx.constant(mean, {channels, 1, 1}, prefix + "input_mean");
  names[{Region::normalization, channels}] =
      onnx.constant(deviation, {channels, 1, 1}, prefix + "input_std");
  return names;
}

/// Returns the name of the last layer's result.
std::string write_network(OnnxWriter& onnx, const ModelState& model, const std::string& input,
                          const std::string& prefix, Mode mode) {
  auto name_at = write_constants(onnx, model, prefix);
  name_at[{Region::images, 0}] = input;
  Architecture architecture = model.architecture;
  // A pool that covers its whole input is exported as a global pool, which is wrong for larger
  // inputs. At twice the size, only the real global pools do that.
  if (architecture.per_pixel) architecture.image.h *= 2, architecture.image.w *= 2;
  const Network network = build_network(architecture, mode, 1);
  std::map<int, std::string> name_of;
  for (const Node& node : network.graph.nodes) {
    OnnxWriter::Names inputs;
    for (const Value& value : node.inputs) {
      const Location location = network.graph.location(value);
      inputs.push_back(name_of.contains(value.id) ? name_of[value.id]
                                                  : name_at[{location.region, location.offset}]);
    }
    name_of[node.outputs[0].id] = std::visit(Translation(onnx, node, inputs), node.op);
  }
  return name_of[network.outputs.id];
}

/// Returns the name of the result of each member.
OnnxWriter::Names write_members(OnnxWriter& onnx, const ModelState& model, const std::string& input,
                                Mode mode) {
  OnnxWriter::Names outputs;
  for (const ModelState* member : model.with_members())
    outputs.push_back(
        write_network(onnx, *member, input,
                      outputs.empty() ? "" : fmt::format("member/{}/", outputs.size() + 1), mode));
  return outputs;
}

/// Warns of anything that makes the file's outputs differ from those of Model::predict.
void warn_of_differences(const ModelState& model, const ExportOptions& options) {
  if (!options.on_warning) return;
  const OptionMention keep_dropout = option("keep_dropout", true);
  for (const std::string& text :
       {model.assumption_warning(), model.task().inference.warning(model)})
    if (!text.empty()) options.on_warning(text);
  if (model.has_dropout_before_max_pool() && !options.keep_dropout)
    options.on_warning(
        fmt::format("{} needs MC dropout to be accurate; add {}, and average many runs", model.name,
                    keep_dropout));
  if (model.fitted.calibration && !exported_calibration(model, options))
    options.on_warning(
        fmt::format("{} was calibrated {} MC dropout, so the file lacks its calibration; {} {}",
                    model.name, options.keep_dropout ? "without" : "with",
                    options.keep_dropout ? "leave out" : "add", keep_dropout));
  if (model.preparation.glyphs)
    options.on_warning(fmt::format(
        "{} was trained on centred glyphs; predict centres drawings, but the caller of the ONNX "
        "file must do that itself",
        model.name));
}

}  // namespace

const TaskFiles& probability_files = TaskFiles();

// The output is the members' mean probabilities.
void TaskFiles::write_outputs(OnnxWriter& onnx, const ModelState& model, OnnxWriter::Names outputs,
                              double temperature) const {
  const auto link = [&](const std::string& logits, const std::string& name = {}) {
    return has_softmax(model) ? onnx.node("Softmax", {logits}, {{"axis", 1}}, name)
                              : onnx.node("Sigmoid", {logits}, {}, name);
  };
  OnnxWriter::Dimensions sample{std::ssize(model.targets.names)};
  for (const std::string& axis : further_axes()) sample.emplace_back(axis);
  if (outputs.size() > 1) {
    for (std::string& member : outputs) member = link(member);
    if (temperature == 1)
      return onnx.output(onnx.node("Mean", outputs, {}, "probabilities"), sample);
    outputs = {onnx.node("Log", {onnx.node("Mean", outputs)})};
  }
  if (temperature != 1) outputs = {onnx.node("Div", {outputs[0], onnx.scalar(temperature)})};
  onnx.output(link(outputs[0], "probabilities"), sample);
}

OnnxWriter::Names TaskFiles::write_logits(OnnxWriter& onnx, const ModelState& /*model*/,
                                          const std::string& input,
                                          const WriteMembers& write_members) const {
  OnnxWriter::Names outputs = write_members(input);
  for (std::string& output : outputs) output = onnx.node("Flatten", {output});
  return outputs;
}

bool TaskFiles::has_softmax(const ModelState& model) const {
  return model.objective->ends_with_softmax();
}

ExportResult Model::export_onnx(const std::filesystem::path& path,
                                const ExportOptions& options) const {
  const ModelState& model = *state_;
  if (options.raw_input && model.is_table())
    fail(ErrorKind::option, "{} takes the rows of a table, and no pixels; leave out {}", model.name,
         option("raw_input", true));
  if (options.keep_dropout && model.shape_graph.dropout_layers == 0)
    fail(ErrorKind::option, "{} has no dropout to keep; leave out {}", model.name,
         option("keep_dropout", true));
  if (model.parameter_count() * (model.members.size() + 1) > (1U << 29) - (1U << 20))
    fail("{} is past ONNX's limit of 2 GiB", model.name);

  OnnxWriter onnx;
  const OnnxInput declared(model, options.raw_input);
  const std::string input = write_input(onnx, model, declared);
  const Mode mode = options.keep_dropout ? Mode::sample : Mode::evaluate;
  const OnnxWriter::Names outputs = model.task().files.write_logits(
      onnx, model, input,
      [&](const std::string& x) { return write_members(onnx, model, x, mode); });
  // Under MC dropout the temperature is for the mean of the passes, which the file never sees.
  const std::optional<Calibration> calibration = exported_calibration(model, options);
  const double temperature = calibration && !options.keep_dropout ? calibration->temperature : 1;
  model.task().files.write_outputs(onnx, model, outputs, temperature);

  ExportResult result = usage_of(model, declared, options);
  replace_file(path, onnx.finish(result.metadata));
  warn_of_differences(model, options);
  return result;
}

}  // namespace convlet

// Translates a model's forward graph into ONNX's operators.
#include "model/io/onnx.h"

#include <map>
#include <numbers>

#include "model/io/model_file.h"
#include "model/io/onnx_writer.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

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
  std::string operator()(const op::Linear& /*op*/) { return emit("Gemm", in_, {{"transB", 1}}); }
  std::string operator()(const op::Add& /*op*/) { return emit("Add", in_); }
  std::string operator()(const op::Multiply& /*op*/) {
    const bool is_flat = node_.inputs[1].type.layout == Layout::matrix;
    return emit("Mul", {in_[0], is_flat ? over_pixels(in_[1], {2, 3}) : in_[1]});
  }
  std::string operator()(const op::Concat& /*op*/) { return emit("Concat", in_, {{"axis", 1}}); }
  std::string operator()(const op::Transpose& /*op*/) { return emit("Flatten", in_); }
  std::string operator()(const op::MaxPool& op) {
    return emit("MaxPool", in_, window_attributes(op.window));
  }
  std::string operator()(const op::AvgPool& op) {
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
  /// Spelt out, since ONNX's own takes only the last axes.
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

  /// Spelt out, since runtimes remove ONNX's own Dropout when they optimize.
  std::string operator()(const op::Dropout& op) {
    const std::string draws = emit(
        "RandomUniformLike", {op.whole_channels ? emit("GlobalAveragePool", {in_[0]}) : in_[0]});
    const std::string mask = emit("Cast", {emit("Greater", {draws, onnx_.scalar(op.chance)})},
                                  {{"to", OnnxWriter::float_type}});
    return emit("Mul", {in_[0], emit("Div", {mask, onnx_.scalar(1 - op.chance)})});
  }

  std::string operator()(const op::Softmax& /*op*/) { return emit("Softmax", in_); }

  std::string operator()(const auto& op) {
    fail(ErrorKind::internal, "ONNX export does not know the op {}", op.name);
  }

 private:
  std::string emit(const char* kind, const OnnxWriter::Names& inputs,
                   const OnnxWriter::Attributes& attributes = {}) {
    return onnx_.node(kind, inputs, attributes);
  }
  /// Gives a factor the axes that spread it over input 0, if that is an image.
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
                                                              const ModelState& model) {
  std::map<std::pair<Region, int>, std::string> names;
  const std::map<std::string, Tensor> tensors = model.tensors();
  for (const Weight& weight : model.outline.weights)
    names[{weight.location.region, weight.location.offset}] =
        onnx.constant(tensors.at(weight.name).values(), weight.type.dimensions(), weight.name);
  const int channels = model.shape().channels;
  const auto [mean, deviation] = model.normalization.for_channels(channels);
  names[{Region::normalization, 0}] = onnx.constant(mean, {channels, 1, 1}, "mean");
  names[{Region::normalization, channels}] = onnx.constant(deviation, {channels, 1, 1}, "std");
  return names;
}

}  // namespace

void export_onnx(const ModelState& model, const std::filesystem::path& path,
                 const ExportOptions& options) {
  if (options.keep_dropout && model.outline.dropout_layers == 0)
    fail(ErrorKind::option, "{} has no dropout to keep; leave out {}", model.name,
         option("keep_dropout", true));
  if (model.parameter_count() > (1U << 29) - (1U << 20))
    fail("{} is past ONNX's limit of 2 GiB", model.name);

  OnnxWriter onnx;
  auto name_at = write_constants(onnx, model);
  name_at[{Region::images, 0}] =
      model.preparation.invert ? onnx.node("Sub", {onnx.scalar(1), "images"}) : "images";
  Network network =
      build_network(model.architecture, options.keep_dropout ? Mode::sample : Mode::evaluate, 1);
  std::map<int, std::string> name_of;
  std::size_t written = 0;
  const auto write_new_nodes = [&] {
    for (; written < network.graph.nodes.size(); ++written) {
      const Node& node = network.graph.nodes[written];
      OnnxWriter::Names inputs;
      for (const Value& input : node.inputs) {
        const Location location = network.graph.location(input);
        inputs.push_back(name_of.contains(input.id) ? name_of[input.id]
                                                    : name_at[{location.region, location.offset}]);
      }
      name_of[node.outputs[0].id] = std::visit(Translation(onnx, node, inputs), node.op);
    }
  };
  write_new_nodes();
  std::string& outputs = name_of[network.outputs.id];
  outputs = onnx.node("Flatten", {outputs});
  // Under MC dropout the temperature is for the mean of the passes, which the file never sees.
  if (model.calibration && !options.keep_dropout)
    outputs = onnx.node("Div", {outputs, onnx.scalar(model.calibration->temperature)});
  const Value predictions = model.objective->link(network.graph, network.outputs);
  write_new_nodes();

  const ImageShape shape = model.shape();
  onnx.input("images", {shape.channels, shape.height, shape.width});
  onnx.output(onnx.node("Identity", {name_of[predictions.id]}, {}, "probabilities"),
              {model.architecture.outputs});
  Metadata metadata = metadata_of(model);
  std::erase_if(metadata, [](const auto& entry) {
    return !is_one_of(entry.first,
                      {"classes", "input_shape", "model", "preprocessing", "calibration"});
  });
  replace_file(path, onnx.finish(metadata));
}

}  // namespace convlet

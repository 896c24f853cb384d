// Writes a model's forward graph as ONNX, operator set 13. The field numbers are onnx.proto's.
#include <map>

#include <numbers>

#include "model/io/model_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The little of Protocol Buffers that writing ONNX takes.
class Message {
 public:
  Message& number(int field, std::uint64_t value) { return varint(field << 3).varint(value); }
  Message& text(int field, std::string_view value) {
    return varint(field << 3 | 2).varint(value.size()).raw(value);
  }
  Message& real(int field, float value) {
    return varint(field << 3 | 5).raw(as_text(std::array{value}));
  }
  Message& part(int field, const Message& inner) { return text(field, inner.bytes); }

  std::string bytes;

 private:
  Message& raw(std::string_view more) { return bytes += more, *this; }
  Message& varint(std::uint64_t value) {
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    return bytes += static_cast<char>(value), *this;
  }
};

constexpr int onnx_float = 1;

Message integer_attribute(const char* name, int value) {
  return Message().text(1, name).number(3, value).number(20, 2);
}
Message real_attribute(const char* name, double value) {
  return Message().text(1, name).real(2, static_cast<float>(value)).number(20, 1);
}
Message list_attribute(const char* name, std::initializer_list<int> values) {
  Message attribute = Message().text(1, name);
  for (const int value : values) attribute.number(8, value);
  return attribute.number(20, 7);
}

std::vector<Message> window_attributes(const Window& w) {
  return {list_attribute("kernel_shape", {w.y.size, w.x.size}),
          list_attribute("strides", {w.y.stride, w.x.stride}),
          list_attribute("pads", {w.y.pad_before, w.x.pad_before, w.y.pad_after, w.x.pad_after})};
}

/// An input or output whose first dimension is free.
Message batch_of(const char* name, std::initializer_list<int> sizes) {
  Message shape = Message().part(1, Message().text(2, "batch"));
  for (const int size : sizes) shape.part(1, Message().number(1, size));
  return Message().text(1, name).part(
      2, Message().part(1, Message().number(1, onnx_float).part(2, shape)));
}

class OnnxGraph {
 public:
  using Names = std::vector<std::string>;

  OnnxGraph(const Model::Impl& model, const std::map<std::string, Tensor>& weights,
            bool keep_dropout) {
    const Network network = build_network(
        model.architecture, keep_dropout ? Mode::sample : Mode::evaluate, 1, DType::u8);
    std::map<std::pair<Region, int>, std::string> weight_at;
    for (const Weight& weight : network.weights) {
      const Tensor& tensor = weights.at(weight.name);
      weight_at[{weight.location.region, weight.location.offset}] =
          constant(tensor.values(), tensor.shape(), weight.name);
    }
    const int channels = model.shape().channels;
    const auto [mean, deviation] = model.normalization.for_channels(channels);
    weight_at[{Region::normalization, 0}] = constant(mean, {channels, 1, 1}, "mean");
    weight_at[{Region::normalization, channels}] = constant(deviation, {channels, 1, 1}, "std");
    std::map<int, std::string> name_of{
        {0, model.preparation.invert ? add("Sub", {scalar(1), "images"}) : "images"}};
    for (const Node& node : network.graph.nodes) {
      Names inputs;
      for (const Value& input : node.inputs) {
        const Location location = network.graph.location(input);
        inputs.push_back(name_of.contains(input.id)
                             ? name_of[input.id]
                             : weight_at[{location.region, location.offset}]);
      }
      name_of[node.outputs[0].id] = std::visit(
          [&](const auto& op) { return translate(op, inputs, node.inputs[0].type); }, node.op);
    }
    std::string logits = add("Flatten", {name_of[network.logits.id]});
    // Under MC dropout the temperature is for the mean of the passes, which the file never sees.
    if (model.calibration && !keep_dropout)
      logits = add("Div", {logits, scalar(model.calibration->temperature)});
    add("Softmax", {logits}, {}, "probabilities");

    const ImageShape shape = model.shape();
    graph.text(2, "convlet")
        .part(11, batch_of("images", {shape.channels, shape.height, shape.width}));
    graph.part(12, batch_of("probabilities", {model.architecture.classes}));
  }

  Message graph;

 private:
  std::string fresh_name(const char* kind) { return fmt::format("{}:{}", kind, count_++); }

  std::string add(const char* kind, const Names& inputs,
                  const std::vector<Message>& attributes = {}, const char* output = nullptr) {
    std::string name = output != nullptr ? output : fresh_name(kind);
    Message node;
    for (const std::string& input : inputs) node.text(1, input);
    node.text(2, name).text(3, name).text(4, kind);
    for (const Message& attribute : attributes) node.part(5, attribute);
    graph.part(1, node);
    return name;
  }

  std::string constant(std::span<const float> values, const std::vector<std::int64_t>& shape,
                       std::string name) {
    Message tensor;
    for (const std::int64_t size : shape) tensor.number(1, size);
    graph.part(5, tensor.number(2, onnx_float).text(8, name).text(9, as_text(values)));
    return name;
  }
  std::string scalar(double value) {
    return constant(std::array{static_cast<float>(value)}, {}, fresh_name("constant"));
  }

  std::string translate(const op::ScalePixels& /*op*/, const Names& in, const TensorType& /*x*/) {
    return add("Div", {add("Sub", {in[0], in[1]}), in[2]});
  }
  std::string translate(const op::Conv& op, const Names& in, const TensorType& /*x*/) {
    std::vector<Message> attributes = window_attributes(op.window);
    attributes.push_back(list_attribute("dilations", {op.window.y.dilation, op.window.x.dilation}));
    attributes.push_back(integer_attribute("group", op.groups));
    return add("Conv", in, attributes);
  }
  std::string translate(const op::Linear& /*op*/, const Names& in, const TensorType& /*x*/) {
    return add("Gemm", in, {integer_attribute("transB", 1)});
  }
  std::string translate(const op::Add& /*op*/, const Names& in, const TensorType& /*x*/) {
    return add("Add", in);
  }
  std::string translate(const op::Transpose& /*op*/, const Names& in, const TensorType& /*x*/) {
    return add("Flatten", in);
  }
  std::string translate(const op::MaxPool& op, const Names& in, const TensorType& /*x*/) {
    return add("MaxPool", in, window_attributes(op.window));
  }
  std::string translate(const op::AvgPool& op, const Names& in, const TensorType& /*x*/) {
    std::vector<Message> attributes = window_attributes(op.window);
    attributes.push_back(integer_attribute("count_include_pad", 1));
    return add("AveragePool", in, attributes);
  }
  std::string translate(const op::BatchNorm& /*op*/, const Names& in, const TensorType& /*x*/) {
    return add("BatchNormalization", {in[0], in[3], in[4], in[1], in[2]},
               {real_attribute("epsilon", op::BatchNorm::epsilon)});
  }

  std::string translate(const op::Activate& op, const Names& in, const TensorType& /*x*/) {
    switch (op.kind) {
      case Activation::relu: return add("Relu", in);
      case Activation::relu6: return add("Clip", {in[0], scalar(0), scalar(6)});
      case Activation::leaky_relu:
        return add("LeakyRelu", in, {real_attribute("alpha", op.negative_slope)});
      case Activation::silu: return add("Mul", {in[0], add("Sigmoid", in)});
      case Activation::tanh: return add("Tanh", in);
      case Activation::sigmoid: return add("Sigmoid", in);
      case Activation::gelu: break;
    }
    const std::string erf = add("Erf", {add("Div", {in[0], scalar(std::numbers::sqrt2)})});
    return add("Mul", {add("Mul", {in[0], add("Add", {erf, scalar(1)})}), scalar(0.5)});
  }

  /// Spelt out, since runtimes remove ONNX's own Dropout when they optimize.
  std::string translate(const op::Dropout& op, const Names& in, const TensorType& /*x*/) {
    const std::string draws =
        add("RandomUniformLike", {op.whole_channels ? add("GlobalAveragePool", {in[0]}) : in[0]});
    const std::string mask = add("Cast", {add("Greater", {draws, scalar(op.chance)})},
                                 {integer_attribute("to", onnx_float)});
    return add("Mul", {in[0], add("Div", {mask, scalar(1 - op.chance)})});
  }

  std::string translate(const auto& op, const Names& /*in*/, const TensorType& /*x*/) {
    fail("ONNX export does not know the op {}", op.name);
  }

  int count_ = 0;
};

}  // namespace

void Model::export_onnx(const std::filesystem::path& path, const ExportOptions& options) const {
  if (options.keep_dropout && impl_->outline.dropout_layers == 0)
    fail("{} has no dropout to keep; leave out --keep-dropout", impl_->name);
  if (parameter_count() > (1U << 29) - (1U << 20))
    fail("{} is past ONNX's limit of 2 GiB", impl_->name);
  constexpr int ir_version = 7;
  constexpr int operator_set = 13;
  Message file = Message().number(1, ir_version).text(2, "convlet");
  file.part(7, OnnxGraph(*impl_, weights(), options.keep_dropout).graph)
      .part(8, Message().text(1, "").number(2, operator_set));

  for (const auto& [key, value] : metadata_of(*impl_))
    if (is_one_of(key, {"classes", "input_shape", "model", "preprocessing", "calibration"}))
      file.part(14, Message().text(1, key).text(2, value));
  replace_file(path, file.bytes);
}

}  // namespace convlet

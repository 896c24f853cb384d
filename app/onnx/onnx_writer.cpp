#include "app/onnx/onnx_writer.h"

#include <fmt/core.h>

#include <array>
#include <protozero/pbf_writer.hpp>

#include "runtime/system/file.h"

namespace convlet {
namespace {

using protozero::pbf_writer;

// The field numbers of onnx.proto, by message.
namespace proto {
namespace model {
enum : std::uint8_t { ir_version = 1, producer = 2, graph = 7, opset = 8, metadata = 14 };
}
namespace opset {
enum : std::uint8_t { domain = 1, version = 2 };
}
namespace entry {
enum : std::uint8_t { key = 1, value = 2 };
}
namespace graph {
enum : std::uint8_t { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
}
namespace node {
enum : std::uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 };
}
namespace attribute {
enum : std::uint8_t { name = 1, real = 2, integer = 3, text = 4, integers = 8, type = 20 };
}
namespace tensor {
enum : std::uint8_t { dims = 1, data_type = 2, name = 8, raw_data = 9 };
}
namespace value_info {
enum : std::uint8_t {
  name = 1,
  type = 2,
  tensor_type = 1,
  element_type = 1,
  shape = 2,
  dim = 1,
  dim_value = 1,
  dim_param = 2
};
}
}  // namespace proto

}  // namespace

std::string OnnxWriter::node(const char* kind, const Names& inputs, const Attributes& attributes,
                             std::string name) {
  constexpr int real_attribute = 1, integer_attribute = 2, text_attribute = 3,
                integers_attribute = 7;
  if (name.empty()) name = fmt::format("{}:{}", kind, count_++);
  pbf_writer graph(graph_);
  pbf_writer node(graph, proto::graph::node);
  for (const std::string& input : inputs) node.add_string(proto::node::input, input);
  node.add_string(proto::node::output, name);
  node.add_string(proto::node::name, name);
  node.add_string(proto::node::op_type, kind);
  for (const auto& [key, value] : attributes) {
    pbf_writer attribute(node, proto::node::attribute);
    attribute.add_string(proto::attribute::name, key);
    if (const auto* real = std::get_if<double>(&value)) {
      attribute.add_float(proto::attribute::real, static_cast<float>(*real));
      attribute.add_enum(proto::attribute::type, real_attribute);
    } else if (const auto* integer = std::get_if<int>(&value)) {
      attribute.add_int64(proto::attribute::integer, *integer);
      attribute.add_enum(proto::attribute::type, integer_attribute);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      attribute.add_string(proto::attribute::text, *text);
      attribute.add_enum(proto::attribute::type, text_attribute);
    } else {
      for (const std::int64_t size : std::get<Sizes>(value))
        attribute.add_int64(proto::attribute::integers, size);
      attribute.add_enum(proto::attribute::type, integers_attribute);
    }
  }
  return name;
}

std::string OnnxWriter::tensor(std::string_view bytes, int type, const Sizes& shape,
                               std::string name) {
  if (name.empty()) name = fmt::format("constant:{}", count_++);
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, proto::graph::initializer);
  for (const std::int64_t size : shape) tensor.add_int64(proto::tensor::dims, size);
  tensor.add_int32(proto::tensor::data_type, type);
  tensor.add_string(proto::tensor::name, name);
  tensor.add_bytes(proto::tensor::raw_data, bytes.data(), bytes.size());
  return name;
}

std::string OnnxWriter::constant(std::span<const float> values, const Sizes& shape,
                                 std::string name) {
  return tensor(as_text(values), float_type, shape, std::move(name));
}

std::string OnnxWriter::scalar(double value) {
  return constant(std::array{static_cast<float>(value)}, {});
}

std::string OnnxWriter::doubles(std::span<const double> values, const Sizes& shape) {
  return tensor(as_text(values), double_type, shape, {});
}

std::string OnnxWriter::integers(const Sizes& values) {
  return tensor(as_text(values), int64_type, {std::ssize(values)}, {});
}

void OnnxWriter::declare(std::uint32_t field, const std::string& name, const Dimensions& sample,
                         int element_type) {
  pbf_writer graph(graph_);
  pbf_writer info(graph, field);
  info.add_string(proto::value_info::name, name);
  pbf_writer type(info, proto::value_info::type);
  pbf_writer tensor(type, proto::value_info::tensor_type);
  tensor.add_int32(proto::value_info::element_type, element_type);
  pbf_writer shape(tensor, proto::value_info::shape);
  pbf_writer(shape, proto::value_info::dim).add_string(proto::value_info::dim_param, "batch");
  for (const auto& size : sample) {
    pbf_writer dimension(shape, proto::value_info::dim);
    if (const auto* free = std::get_if<std::string>(&size))
      dimension.add_string(proto::value_info::dim_param, *free);
    else
      dimension.add_int64(proto::value_info::dim_value, std::get<std::int64_t>(size));
  }
}

void OnnxWriter::input(const std::string& name, const Dimensions& sample, int type) {
  declare(proto::graph::input, name, sample, type);
}

void OnnxWriter::output(const std::string& name, const Dimensions& sample) {
  declare(proto::graph::output, name, sample, float_type);
}

std::string OnnxWriter::finish(const std::map<std::string, std::string>& metadata) const {
  constexpr int ir_version = 7, operator_set = 13;
  std::string title;
  pbf_writer(title).add_string(proto::graph::name, "convlet");
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(proto::model::ir_version, ir_version);
  model.add_string(proto::model::producer, "convlet");
  model.add_bytes_vectored(proto::model::graph, title, graph_);
  {
    pbf_writer opset(model, proto::model::opset);
    opset.add_string(proto::opset::domain, "");
    opset.add_int64(proto::opset::version, operator_set);
  }
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, proto::model::metadata);
    entry.add_string(proto::entry::key, key);
    entry.add_string(proto::entry::value, value);
  }
  return bytes;
}

}  // namespace convlet

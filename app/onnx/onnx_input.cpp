#include "app/onnx/onnx_input.h"

#include <algorithm>
#include <numbers>

#include "app/samples/table_inputs.h"

namespace convlet {
namespace {

using Name = std::string;
using Sizes = OnnxWriter::Sizes;

bool has_offsets(const ModelState& model) {
  return std::ranges::any_of(model.preparation.table.inputs,
                             [](const ColumnSpec& column) { return column.offset != 0; });
}

/// Does what convert() does to a picture. ONNX's Resize lacks most of the filters, so the graph
/// computes a matrix of weights for each axis, as Resampler does, and multiplies by it.
class RawImages {
 public:
  RawImages(OnnxWriter& onnx, const ModelState& model, const OnnxInput& input)
      : onnx_(onnx), model_(model), input_(input) {}

  Name write() {
    const auto [channels, height, width] = model_.shape();
    Name x = onnx_.node("Transpose", {cast(input_.name, OnnxWriter::float_type)},
                        {{"perm", Sizes{0, 3, 1, 2}}});
    if (channels == 1) x = grey(x);
    const bool keeps_size = model_.task().format.is_mask;
    if (!keeps_size) x = resized(x, height, width);
    if (channels == 3) x = op("Expand", {x, onnx_.integers({1, 3, 1, 1})});
    if (!keeps_size) x = op("Reshape", {x, onnx_.integers({0, channels, height, width})});
    return input_.white ? op("Div", {x, onnx_.scalar(*input_.white)}) : x;
  }

 private:
  Name resized(Name x, int height, int width) {
    const Name sizes = cast(op("Shape", {x}), OnnxWriter::double_type);
    const auto size = [&](int axis) {
      return op("Squeeze", {op("Gather", {sizes, onnx_.integers({axis})})});
    };
    const Name source_height = size(2), source_width = size(3);
    const Name zoom = op("Min", {op("Div", {source_height, exact(height)}),
                                 op("Div", {source_width, exact(width)})});
    x = op("MatMul", {x, op("Transpose", {weights(source_width, zoom, width)})});
    if (overshoots(filter())) x = rounded(x);
    return rounded(op("MatMul", {weights(source_height, zoom, height), x}));
  }

  Resample filter() const { return filter_of(model_.preparation.resample); }

  Name op(const char* kind, const OnnxWriter::Names& inputs) { return onnx_.node(kind, inputs); }
  Name cast(const Name& x, int type) { return onnx_.node("Cast", {x}, {{"to", type}}); }
  /// Positions are doubles, as in Resampler.
  Name exact(double value) { return onnx_.doubles(std::array{value}, {}); }

  Name rounded(const Name& x) {
    if (!input_.white || model_.pixel_spec().value_or(PixelSpec{}).type == PixelType::float32)
      return x;
    return op("Clip", {op("Floor", {op("Add", {x, onnx_.scalar(0.5)})}), onnx_.scalar(0),
                       onnx_.scalar(*input_.white)});
  }

  /// Converts an input with one or three channels to the model's number.
  Name grey(const Name& x) {
    const Name luma = onnx_.constant(std::array{299.0F, 587.0F, 114.0F}, {3, 1, 1});
    const Name sum = op("ReduceSum", {op("Mul", {x, luma}), onnx_.integers({1})});
    return rounded(op("Div", {sum, onnx_.scalar(1000)}));
  }

  /// The matrix of filter weights, with the shape (size, source).
  Name weights(const Name& source, const Name& zoom, int size) {
    const bool antialiases = filter() != Resample::bilinear_no_antialias;
    const Name half = exact(0.5);
    Name used = model_.preparation.resize == Resize::crop ? op("Mul", {zoom, exact(size)}) : source;
    if (!antialiases) used = op("Max", {op("Floor", {op("Add", {used, exact(1e-6)})}), exact(1)});
    Name start = op("Mul", {op("Sub", {source, used}), half});
    if (!antialiases) start = op("Floor", {start});
    const Name scale = op("Div", {used, exact(size)});
    const Name places = op("Range", {half, source, exact(1)});  // of the source's pixels
    if (filter() == Resample::nearest) return nearest(places, start, scale, size);

    const Name steps =
        op("Unsqueeze", {op("Range", {half, exact(size), exact(1)}), onnx_.integers({1})});
    Name centres = op("Add", {start, op("Mul", {steps, scale})});
    if (!antialiases)
      centres = op("Min", {op("Max", {centres, op("Add", {start, half})}),
                           op("Sub", {op("Add", {start, used}), half})});
    Name distances = op("Abs", {op("Sub", {places, centres})});
    if (antialiases) distances = op("Div", {distances, op("Max", {scale, exact(1)})});
    const Name all = weights_at(cast(distances, OnnxWriter::float_type));
    return op("Div", {all, op("ReduceSum", {all, onnx_.integers({1})})});
  }

  Name nearest(const Name& places, const Name& start, const Name& scale, int size) {
    const Name first = op("Add", {start, op("Mul", {scale, exact(0.5)})});
    const Name steps = onnx_.node("Concat",
                                  {op("Expand", {first, onnx_.integers({1, 1})}),
                                   op("Expand", {scale, onnx_.integers({size - 1, 1})})},
                                  {{"axis", 0}});
    const Name centres = op("CumSum", {steps, op("Squeeze", {onnx_.integers({0})})});
    return cast(
        op("Equal", {cast(places, OnnxWriter::int64_type), cast(centres, OnnxWriter::int64_type)}),
        OnnxWriter::float_type);
  }

  /// Each filter is 0 at its radius, so distances are clipped to that.
  Name weights_at(const Name& distances) {
    const auto within = [&](double least, double radius) {
      return op("Clip", {distances, onnx_.scalar(least), onnx_.scalar(radius)});
    };
    if (filter() == Resample::lanczos) {
      const Name x = within(1e-6, 3);
      return op("Mul", {sinc(x, 1), sinc(x, 3)});
    }
    if (filter() != Resample::bicubic) return op("Sub", {onnx_.scalar(1), within(0, 1)});
    // Both pieces are 0 at a distance of 1.
    return op("Add",
              {cubic(within(0, 1), {1.5, -2.5, 0, 1}), cubic(within(1, 2), {-0.5, 2.5, -4, 2})});
  }

  Name sinc(const Name& x, double divisor) {
    const Name angle = op("Mul", {x, onnx_.scalar(std::numbers::pi / divisor)});
    return op("Div", {op("Sin", {angle}), angle});
  }

  /// The highest power's coefficient comes first.
  Name cubic(const Name& x, const std::array<double, 4>& coefficients) {
    Name sum = onnx_.scalar(coefficients[0]);
    for (const double coefficient : std::span(coefficients).subspan(1))
      sum = op("Add", {op("Mul", {sum, x}), onnx_.scalar(coefficient)});
    return sum;
  }

  OnnxWriter& onnx_;
  const ModelState& model_;
  const OnnxInput& input_;
};

}  // namespace

OnnxInput::OnnxInput(const ModelState& model, bool is_raw) : is_raw(is_raw) {
  const auto [channels, height, width] = model.shape();
  const PixelSpec pixels = model.pixel_spec().value_or(PixelSpec{});
  sample = {channels, height, width};
  if (model.task().format.is_mask) sample = {channels, "height", "width"};
  if (model.is_table()) {
    // A column has an offset where float32 would lose its digits.
    if (has_offsets(model)) type = OnnxWriter::double_type;
    // Flat classifiers whose columns have no names take images of one pixel.
    if (!model.task().format.is_class_index || !model.preparation.table.inputs[0].name.empty())
      name = "rows", sample = {channels};
    return;
  }
  if (pixels.scale != NumberScale::unscaled) white = 1;
  if (!is_raw) return;
  sample = {"height", "width", channels};
  if (can_convert(channels, 3)) sample.back() = "channels";
  if (!white) return;
  const bool is_deep = pixels.type == PixelType::uint16;
  type = is_deep ? OnnxWriter::uint16_type : OnnxWriter::uint8_type;
  white = is_deep ? 65535 : 255;
}

std::string write_input(OnnxWriter& onnx, const ModelState& model, const OnnxInput& input) {
  onnx.input(input.name, input.sample, input.type);
  Name x = input.is_raw ? RawImages(onnx, model, input).write() : input.name;
  if (input.sample.size() == 1) x = onnx.node("Unsqueeze", {x, onnx.integers({2, 3})});
  if (has_offsets(model)) {
    const Name offsets =
        onnx.doubles(input_offsets(model.preparation.table), {model.shape().channels, 1, 1});
    x = onnx.node("Cast", {onnx.node("Sub", {x, offsets})}, {{"to", OnnxWriter::float_type}});
  }
  return model.preparation.invert && !model.is_table() ? onnx.node("Sub", {onnx.scalar(1), x}) : x;
}

}  // namespace convlet

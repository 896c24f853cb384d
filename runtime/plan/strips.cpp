#include "runtime/plan/strips.h"

#include "runtime/graph/upsampling.h"

namespace convlet {
namespace {

template <class... Kinds>
bool is_any_of(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

/// Whether the op works pixel by pixel, or under a window. Only ops that this file lists are cut
/// into strips.
bool is_local(const Op& op) {
  return is_any_of<op::ScalePixels, op::Conv, op::ConvGradInput, op::ConvGradWeight, op::SumRows,
                   op::Add, op::Multiply, op::Scale, op::Concat, op::Slice, op::Activate,
                   op::ActivateGrad, op::MaxPool, op::MaxPoolGrad, op::AvgPool, op::BatchStats,
                   op::BatchNorm, op::BatchNormGradWeights, op::BatchNormGradInput, op::LayerNorm,
                   op::LayerNormGrad, op::AddBias, op::Upsample, op::UpsampleGrad, op::Softmax,
                   op::PixelCrossEntropyGrad>(op);
}

/// The op's window, or null if it has none.
template <class AnyOp>
auto* vertical_axis(AnyOp& op) {
  decltype(&std::get<op::Conv>(op).window.y) axis = nullptr;
  std::visit(
      [&](auto& typed) {
        if constexpr (requires { typed.window; }) axis = &typed.window.y;
        if constexpr (requires { typed.conv; }) axis = &typed.conv.window.y;
      },
      op);
  return axis;
}

/// Whether the op is the gradient of a windowed op, which scatters from windows to the image.
bool spreads(const Op& op) { return is_any_of<op::ConvGradInput, op::MaxPoolGrad>(op); }

std::size_t image_input(const Op& op) { return is_any_of<op::ConvGradWeight>(op) ? 1 : 0; }

/// Lines of padding are counted too, so the result may lie partly outside the image.
Interval lines_under(const WindowAxis& axis, Interval windows) {
  return {axis.source(windows.first, 0), axis.source(windows.end - 1, axis.size - 1) + 1};
}

}  // namespace

Interval Strips::lines(int strip, int height) const {
  const int band = strip % bands;
  const Interval units = Interval::part(divide_up(least_height, line_unit), band, bands);
  const auto scaled = [&](int unit) {
    return static_cast<int>(std::int64_t{unit} * line_unit * height / least_height);
  };
  return {scaled(units.first), band == bands - 1 ? height : scaled(units.end)};
}

bool can_cut_samples(const Problem& problem) {
  return problem.inputs[0].layout != Layout::vector &&
         (is_local(problem.op) ||
          is_any_of<op::Linear, op::LinearGradInput, op::LinearGradWeight, op::DotPixels,
                    op::Transpose, op::AvgPoolGrad, op::Dropout, op::CrossEntropyGrad>(problem.op));
}

bool can_cut_lines(const Problem& problem) {
  return is_local(problem.op) && worked_on(problem).h > 1 &&
         problem.fuses_at_most<op::ActivateGrad, op::BatchNorm, op::Activate>();
}

bool reduces(const Problem& problem) {
  return is_any_of<op::ConvGradWeight, op::LinearGradWeight, op::SumRows, op::BatchStats,
                   op::BatchNormGradWeights>(problem.op);
}

bool is_cut(const Problem& problem, std::size_t input) {
  return problem.inputs[input].layout != Layout::vector &&
         !(input == 1 &&
           is_any_of<op::Conv, op::ConvGradInput, op::Linear, op::LinearGradInput>(problem.op));
}

Interval lines_read(const Problem& problem, std::size_t input, Interval lines) {
  const int height = problem.inputs[input].h;
  if (lines.size() == worked_on(problem).h || height == 1) return {0, height};
  if (const auto* up = std::get_if<op::Upsample>(&problem.op)) {
    const UpsampleAxis axis{height, up->y, up->bilinear, up->align_corners};
    return {axis.source(lines.first).low, axis.source(lines.end - 1).high + 1};
  }
  if (const auto* grad = std::get_if<op::UpsampleGrad>(&problem.op)) {
    const op::Upsample& up = grad->upsample;
    const UpsampleAxis axis{height / up.y, up.y, up.bilinear, up.align_corners};
    return {axis.first_reader(lines.first), axis.last_reader(lines.end - 1) + 1};
  }
  const WindowAxis* axis = vertical_axis(problem.op);
  if (axis == nullptr || input < image_input(problem.op)) return lines;
  const Interval read =
      spreads(problem.op)
          ? Interval{divide_up(std::max(0, lines.first + axis->pad_before - axis->extent() + 1),
                               axis->stride),
                     (lines.end - 1 + axis->pad_before) / axis->stride + 1}
          : lines_under(*axis, lines);
  return {std::max(read.first, 0), std::min(read.end, height)};
}

bool narrow(Problem& problem, int samples, Interval lines) {
  const Problem whole = problem;
  problem.is_strip = true;
  problem.first_line = lines.first;
  problem.whole_height = worked_on(whole).h;
  for (std::size_t i = 0; i < whole.inputs.size(); ++i) {
    if (!is_cut(whole, i)) continue;
    problem.inputs[i].n = samples;
    problem.inputs[i].h = lines_read(whole, i, lines).size();
    if (problem.inputs[i].h <= 0) return false;
  }
  for (TensorType& output : problem.outputs)
    if (!reduces(whole)) output.n = samples, output.h = lines.size();
  if (auto* norm = std::get_if<op::BatchNormGradInput>(&problem.op))
    norm->batch_rows = whole.inputs[0].rows();

  WindowAxis* axis = vertical_axis(problem.op);
  if (axis == nullptr || lines.size() == worked_on(whole).h) return true;
  // Where the windows reach past the strip's lines of the image, they see padding.
  const Interval read = lines_read(whole, image_input(whole.op), lines);
  const Interval image = spreads(whole.op) ? lines : read;
  const Interval covered = lines_under(*axis, spreads(whole.op) ? read : lines);
  axis->pad_before = image.first - covered.first;
  axis->pad_after = std::max(0, covered.end - image.end);
  return axis->pad_before >= 0;
}

}  // namespace convlet

// Ops in which each output element comes from one element of each input.
#include "runtime/cpu/kernels/activations.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

void map_one(const Call& call, const auto& function) {
  const float* x = input(call, 0);
  float* y = output(call);
  for_packets(call.pool, call.problem.outputs[0].size(),
              [=](int i, int left) { store(y + i, function(load(x + i)), left); });
}

void map_two(const Call& call, const auto& function) {
  const float* a = input(call, 0);
  const float* b = input(call, 1);
  float* y = output(call);
  for_packets(call.pool, call.problem.outputs[0].size(),
              [=](int i, int left) { store(y + i, function(load(a + i), load(b + i)), left); });
}

template <class Pixel>
Packet load_pixels(const Pixel* from) {
  Packet values;
  for (int lane = 0; lane < lanes; ++lane) values[lane] = static_cast<float>(from[lane]);
  return values;
}
#ifdef __AVX512F__
// GCC would widen these in halves.
Packet load_pixels(const std::uint8_t* from) {
  return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_epi8(from)));
}
#elif defined(__AVX2__)
Packet load_pixels(const std::uint8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}
#endif

/// Works on runs of whole pixels that fill whole vectors, so that few channels waste no lanes.
template <class Pixel>
void scale_pixels(const Call& call) {
  constexpr int longest = 48;
  const TensorType& type = call.problem.inputs[0];
  const float white = white_of(type.dtype);
  const int size = type.size();
  const int period = type.c <= longest ? longest / type.c * type.c : type.c;
  for_ranges(call.pool, divide_up(size, period), period, [&](Range periods) {
    for (int part = 0; part < period; part += longest) {
      const int run = std::min(longest, period - part);
      float mean[longest];
      float scale[longest];
      for (int i = 0; i < longest; ++i) {
        mean[i] = input(call, 1)[(part + i) % type.c];
        scale[i] = 1 / input(call, 2)[(part + i) % type.c];
      }
      for (int first = periods.first * period + part; first < periods.end * period;
           first += period) {
        const Pixel* pixels = input<Pixel>(call, 0) + first;
        const int count = std::min(run, size - first);
        for (int i = 0; i < count; i += lanes)
          store(output(call) + first + i,
                (load_pixels(pixels + i) / white - load(mean + i)) * load(scale + i), count - i);
      }
    }
  });
}

void add(const Call& call) {
  const auto a_scale = static_cast<float>(op_of<op::Add>(call.problem).a_scale);
  const auto b_scale = static_cast<float>(op_of<op::Add>(call.problem).b_scale);
  const Bounds bounds = Bounds::of(call.problem);
  map_two(call, [=](Packet a, Packet b) { return bounds(a * a_scale + b * b_scale); });
}

void transpose_samples(const Call& call) {
  const int size = call.problem.inputs[0].sample_size();
  const int rows = op_of<op::Transpose>(call.problem).rows;
  const int columns = size / rows;
  for_ranges(call.pool, call.problem.inputs[0].n, size, [&](Range samples) {
    for (int i = samples.first * size; i < samples.end * size; i += size)
      if (rows == 1 || columns == 1)
        copy(input(call, 0) + i, size, output(call) + i);
      else
        transpose(input(call, 0) + i, columns, rows, columns, output(call) + i, rows);
  });
}

void activate(const Call& call) {
  const auto& op = op_of<op::Activate>(call.problem);
  const auto alpha = static_cast<float>(op.alpha);
  switch (op.kind) {
    case Activation::leaky_relu:
      return map_one(call, [=](Packet x) { return x > 0 ? x : x * alpha; });
    case Activation::gelu: return map_one(call, [](Packet x) { return x * normal_cdf(x); });
    case Activation::tanh: return map_one(call, [](Packet x) { return Eigen::internal::ptanh(x); });
    case Activation::sigmoid: return map_one(call, [](Packet x) { return sigmoid(x); });
    case Activation::hardsigmoid: return map_one(call, [](Packet x) { return hardsigmoid(x); });
    case Activation::elu:
      return map_one(call, [=](Packet x) { return x > 0 ? x : (bounded_exp(x) - 1.0F) * alpha; });
    default: with_activation(&op, [&](const auto& activation) { map_one(call, activation); });
  }
}

void activate_grad(const Call& call) {
  const op::Activate& op = op_of<op::ActivateGrad>(call.problem).activation;
  const auto alpha = static_cast<float>(op.alpha);
  switch (op.kind) {
    case Activation::leaky_relu:
      return map_two(call, [=](Packet dy, Packet x) { return x > 0 ? dy : dy * alpha; });
    case Activation::gelu:
      return map_two(
          call, [](Packet dy, Packet x) { return dy * (normal_cdf(x) + x * normal_density(x)); });
    case Activation::tanh:
      return map_two(call, [](Packet dy, Packet y) { return dy * (1.0F - y * y); });
    case Activation::sigmoid:
      return map_two(call, [](Packet dy, Packet y) { return dy * y * (1.0F - y); });
    case Activation::hardsigmoid:
      return map_two(call, [](Packet dy, Packet x) {
        return ((x > -3) & (x < 3)) ? dy * (1.0F / 6) : broadcast(0);
      });
    case Activation::elu:
      return map_two(call,
                     [=](Packet dy, Packet x) { return x > 0 ? dy : dy * bounded_exp(x) * alpha; });
    default:
      with_activation(&op, [&](const auto& activation) {
        map_two(call, [=](Packet dy, Packet x) { return activation.backward(dy, x); });
      });
  }
}

}  // namespace

// The images are in the CPU's memory already, and are never copied there whole.
void offer(const op::Gather& /*op*/, Offers& /*offers*/) {}
void offer(const op::ScalePixels& /*op*/, Offers& offers) {
  const DType dtype = offers.problem.inputs[0].dtype;
  if (offers.problem.fused.empty())
    offers.add("vector", dtype == DType::u8    ? scale_pixels<std::uint8_t>
                         : dtype == DType::u16 ? scale_pixels<std::uint16_t>
                                               : scale_pixels<float>);
}
void offer(const op::Add& /*op*/, Offers& offers) {
  if (Bounds::cover(offers.problem)) offers.add("vector", add);
}
void offer(const op::Transpose& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", transpose_samples);
}
void offer(const op::Activate& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", activate);
}
void offer(const op::ActivateGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", activate_grad);
}

}  // namespace convlet::cpu::CONVLET_ISA

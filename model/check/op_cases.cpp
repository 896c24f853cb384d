#include "model/check/op_cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "layers/catalog.h"
#include "model/check/trial.h"
#include "runtime/graph/random.h"
#include "runtime/reference/reference.h"

namespace convlet {
namespace {

std::vector<OpCase> make_op_cases() {
  using enum OpInput::Fill;
  const Window window{{3, 2, 1, 1, 0}, {2, 1, 1, 0, 1}};
  const op::Conv conv{window};
  const TensorType image{3, 7, 5, 19}, pooled{3, 3, 5, 19};
  const OpInput x{image}, filters{{21, 3, 2, 19}}, convolved{{3, 3, 5, 21}},
      one_pixel{{3, 1, 1, 19}};
  const OpInput channels{TensorType::vector(19)}, sizes{channels.type, positive};
  const OpInput rows{TensorType::matrix(5, 19)}, weights{TensorType::matrix(33, 19)},
      units{TensorType::matrix(5, 33)};
  const OpInput shares{rows.type, positive}, state{{}, step_state};
  // More classes than a GPU's block has threads.
  const OpInput many{TensorType::matrix(2, 601)}, many_shares{many.type, positive};
  const OpInput means_and_noises{TensorType::matrix(5, 38)};
  const auto as = [](TensorType type, DType dtype) { return type.dtype = dtype, type; };

  std::vector<OpCase> cases{
      {op::Gather{}, {{as(image, DType::u8), pixels}, {TensorType::vector(4, DType::i32), index}}},
      {conv, {x, filters, {TensorType::vector(21)}}, true},
      {op::ConvGradInput{conv, image}, {convolved, filters}, true},
      {op::ConvGradWeight{conv}, {convolved, x}},
      {op::Linear{}, {rows, weights, {TensorType::vector(33)}}, true},
      {op::LinearGradInput{}, {units, weights}},
      {op::LinearGradWeight{}, {units, rows}},
      {op::SumRows{}, {x}},
      {op::Add{1, -0.5}, {x, x}, true},
      {op::Add{}, {channels, channels}, true},  // both get the same gradient
      {op::Multiply{}, {x, x}, true},
      {op::Multiply{}, {x, one_pixel}, true},
      {op::DotPixels{one_pixel.type}, {x, x}},
      {op::Scale{}, {x, channels, channels}, true},
      {op::AddBias{}, {x, channels}, true},
      {op::Concat{}, {x, {{3, 7, 5, 1}}, {{3, 7, 5, 34}}}, true},
      {op::Slice{3, 9}, {x}},
      {op::Transpose{35, TensorType::matrix(3, image.sample_size())}, {x}, true},
      {op::MaxPool{window, true}, {x}, true},
      {op::MaxPool{window}, {{image, some_nan}}},
      {op::MaxPoolGrad{window, image}, {{pooled}, {pooled, index}}},
      {op::AvgPool{window}, {x}, true},
      {op::AvgPool{window, false}, {x}, true},
      {op::AvgPoolGrad{{window, false}, image}, {{pooled}}},
      {op::Dropout{0.3, 2}, {x, state}, true},
      {op::BatchStats{}, {x}},
      {op::BatchNorm{0.01}, {x, sizes, sizes, channels, channels}, true},
      {op::BatchNormGradWeights{0.01}, {x, x, channels, sizes}},
      {op::BatchNormGradInput{0.01}, {x, sizes, channels, x, channels, channels, channels}},
      {op::LayerNorm{0.01}, {x}, true},
      {op::LayerNormGrad{0.01}, {x, x}},
      {op::Softmax{}, {rows}},
      {op::CrossEntropy{}, {rows, shares, {TensorType::vector(5, DType::i32), index}}},
      {op::CrossEntropyGrad{0.2}, {shares, shares}},
      {op::BinaryCrossEntropy{}, {rows, shares}},
      {op::GaussianNll{}, {means_and_noises, shares}},
      {op::GaussianNllGrad{0.2, false}, {means_and_noises, shares}},
      {op::GaussianNllGrad{0.2, true}, {means_and_noises, shares}},
      {op::Tally{}, {shares, {TensorType::matrix(5, op::Tally::width(19)), positive}}},
      {op::Softmax{}, {many}},
      {op::CrossEntropy{}, {many, many_shares, {TensorType::vector(2, DType::i32), index}}},
      {op::CrossEntropyGrad{0.2}, {many_shares, many_shares}},
      {op::BinaryCrossEntropy{}, {many, many_shares}},
      {op::Tally{}, {many_shares, {TensorType::matrix(2, op::Tally::width(601)), positive}}},
      {op::Normalize{}, {many}},
      {op::Sgd{0.8, 0.1}, {channels, channels, state, channels}},
      {op::Adam{0.1, 0.2}, {channels, channels, state, channels, sizes}},
  };
  for (const auto& [dtype, bands] :
       {std::pair{DType::u8, 3}, {DType::u16, 13}, {DType::f32, 101}}) {
    const OpInput each{TensorType::vector(bands), positive};
    cases.push_back({op::ScalePixels{}, {{as({2, 3, 7, bands}, dtype), pixels}, each, each}});
  }
  for (const op::Upsample& upsample :
       {op::Upsample{2, 3}, {3, 2, true}, {1, 4, true}, {2, 3, true, true}})
    for (const TensorType& small : {image, {2, 1, 67, 2}}) {
      cases.push_back({upsample, {{small}}, true});
      cases.push_back({op::UpsampleGrad{upsample}, {{upsample.infer({small})[0]}}});
    }
  // The second has more pixels than one task or one block sums.
  for (const TensorType& logits : {image, {2, 91, 93, 3}, {1, 3, 3, 259}}) {
    const std::vector<OpInput> inputs{{logits},
                                      {TensorType::matrix(logits.n, logits.c + 1), positive},
                                      {as({logits.n, logits.h, logits.w, 1}, DType::i32), mask}};
    cases.push_back({op::Softmax{}, {{logits}}});
    cases.push_back({op::PixelCrossEntropy{}, inputs});
    cases.push_back({op::PixelCrossEntropyGrad{0.2}, inputs});
  }
  for (int kind = 0; kind <= static_cast<int>(Activation::elu); ++kind) {
    const op::Activate activate{static_cast<Activation>(kind), 0.3};
    cases.push_back({activate, {rows}, true});
    cases.push_back({op::ActivateGrad{activate}, {rows, rows}});
  }
  return cases;
}

void fill(Memory& memory, Location at, const OpInput& input, RandomStream& random) {
  const auto draw = [&]<class T>(T /*type*/, double low, double high) {
    std::vector<T> values(input.type.size());
    for (T& value : values) value = static_cast<T>(low + (high - low) * random.uniform());
    return values;
  };
  const auto write = [&](const auto& values) {
    memory.write_bytes(at.region, std::as_bytes(std::span(values)));
  };
  if (input.fill == OpInput::step_state) return memory.write(StepState{9, 7, 2, 0.1, 0.5, 0.01});
  if (input.type.dtype == DType::u8) return write(draw(std::uint8_t{}, 0, 256));
  if (input.type.dtype == DType::u16) return write(draw(std::uint16_t{}, 0, 65536));
  if (input.fill == OpInput::mask) {
    std::vector<std::int32_t> labels = draw(std::int32_t{}, 0, 4);
    for (std::int32_t& label : labels) --label;
    return write(labels);
  }
  if (input.type.dtype == DType::i32) return write(draw(std::int32_t{}, 0, 3));
  if (input.type.dtype == DType::f32) return write(draw(float{}, 0, 1));
  std::vector<float> values = input.fill == OpInput::learnt  ? draw(float{}, -4, 4)
                              : input.fill == OpInput::index ? draw(float{}, 0, 3)
                                                             : draw(float{}, 0.2, 1.5);
  if (input.fill == OpInput::index)
    for (float& value : values) value = std::floor(value);
  for (std::size_t i = 0; i < values.size() && input.fill == OpInput::some_nan; i += 7)
    values[i] = NAN;
  memory.write(at.region, values, at.offset);
}

}  // namespace

bool is_only_for_gpus(const Op& op) {
  return std::holds_alternative<op::Gather>(op) || std::holds_alternative<op::Tally>(op);
}

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> cases = make_op_cases();
  return cases;
}

Plan OpTrial::build(const OpCase& row, Device& device, const PlanOptions& options) {
  std::map<Region, int> used;
  const auto take = [&](Region region, const TensorType& type) {
    return Location{region, std::exchange(used[region], round_up(used[region] + type.size(), 64))};
  };
  for (const auto& [type, kind] : row.inputs)
    inputs.push_back(kind == OpInput::step_state
                         ? graph.step_state()
                         : graph.input(type, take(kind == OpInput::pixels    ? Region::data
                                                  : type.dtype == DType::i32 ? Region::labels
                                                  : kind == OpInput::learnt  ? Region::parameters
                                                                             : Region::optimizer,
                                                  type)));
  results = graph.emit_many(row.op, inputs);
  if (results[0].type.dtype != DType::real) {  // bytes are compared as pixels
    const Value ones = graph.input(TensorType::vector(results[0].type.c), {Region::statistics});
    results = graph.emit_many(op::ScalePixels{}, {results[0], ones, ones});
  }
  const bool in_place =
      std::holds_alternative<op::Sgd>(row.op) || std::holds_alternative<op::Adam>(row.op);
  const bool tallies = std::holds_alternative<op::Tally>(row.op);
  for (std::size_t i = 0; i < results.size(); ++i)
    graph.place(results[i], tallies    ? graph.location(inputs[1])
                            : in_place ? graph.location(inputs[i == 0 ? 0 : i + 2])
                                       : take(Region::results, results[i].type));
  if (row.has_gradient) {
    graph.current_phase = Phase::backward;
    Backward::differentiate(graph, results[0], graph.input(results[0].type, {Region::statistics}),
                            backward_any);
    for (const Value& input : inputs)
      if (const Location at = graph.location(input); at.region == Region::parameters)
        results.push_back(graph.input(input.type, {Region::gradients, at.offset}));
  }
  return make_plan(graph, device, options);
}

OpTrial::OpTrial(const OpCase& row, Device& device, const PlanOptions& options)
    : plan(build(row, device, options)), memory(device, plan.region_bytes) {
  RandomStream random(3, RandomStream::Purpose::weights, 0);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    fill(memory, graph.location(inputs[i]), row.inputs[i], random);
  fill(memory, {Region::statistics},
       {TensorType::vector(static_cast<int>(memory.size(Region::statistics))), OpInput::positive},
       random);
  memory.poison_arena();
}

std::vector<std::vector<float>> OpTrial::outcome() const {
  memory.run(plan);
  std::vector<std::vector<float>> tensors;
  for (const Value& value : results)
    memory.read(graph.location(value).region, tensors.emplace_back(value.type.size()),
                graph.location(value).offset);
  return tensors;
}

std::string op_disagreement(const OpCase& row, Device& device, std::size_t rank, float slack) {
  const auto take_rank = [&](const Problem& /*problem*/, std::vector<Kernel>& kernels) {
    if (!kernels.empty()) std::swap(kernels[0], kernels[std::min(rank, kernels.size() - 1)]);
  };
  const OpTrial trial(row, device, {.rank = take_rank});
  const auto actual = trial.outcome();
  const auto reference = make_reference_device();
  const auto expected = OpTrial(row, *reference).outcome();
  for (std::size_t t = 0; t < expected.size(); ++t)
    if (const std::string fault = difference(actual[t], expected[t], device.is_host(), slack);
        !fault.empty())
      return fmt::format("result {} of {} by {}: {}", t, name_of(row.op),
                         trial.plan.steps[0].kernel.name, fault);
  return {};
}

}  // namespace convlet

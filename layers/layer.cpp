#include "convlet/core/layer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "convlet/error.h"
#include "layers/network_builder.h"

namespace convlet {

Layer::Layer(NetworkBuilder& builder, Arguments arguments, std::string name, bool frozen)
    : arguments(std::move(arguments)),
      network(builder.network),
      frozen(frozen),
      builder_(builder),
      name_(std::move(name)) {}

Value Layer::emit(const Op& op, std::vector<Value> operands) {
  const bool is_join =
      std::holds_alternative<op::Concat>(op) || std::holds_alternative<op::Add>(op);
  const bool sides_differ =
      is_join && std::ranges::any_of(operands, [&](const Value& x) {
        return x.type.h != operands[0].type.h || x.type.w != operands[0].type.w;
      });
  try {
    return network.graph.emit(op, std::move(operands));
  } catch (const Error& error) {
    std::string cause = error.what();
    if (sides_differ && builder_.is_per_pixel())
      cause = cause.substr(0, cause.find(';')) +
              "; the image's sides must be multiples of the network's total stride, which is 8 "
              "after three maxpool(2), and each convolution needs padding=same";
    arguments.fail(cause, error.kind());
  }
}

Value Layer::with_gradient(const Value& y, std::vector<Value> operands,
                           std::function<void(Backward&, const Value&)> rule) {
  if (!std::ranges::all_of(operands, [&](const Value& x) { return network.graph.has(x); }))
    arguments.fail("an operand of its gradient is not a value of this graph");
  // The rule goes on a copy, so that `y` keeps the gradients of its own ops for any other reader.
  const Value result = emit(op::Add{1, 0}, {y, y});
  network.graph.nodes.back().own_gradient =
      std::make_shared<OwnGradient>(OwnGradient{std::move(operands), std::move(rule)});
  return result;
}

Value Layer::build_argument(std::string_view key, const Value& x) {
  std::string text;
  const Value y = builder_.build_nested(arguments.terms(key), fmt::format("{}.{}.", name_, key),
                                        frozen, x, text);
  arguments.rewrite(key, text);
  network.graph.current_layer = name_;
  return y;
}

Value Layer::parameter(std::string_view name, const TensorType& type, Init init) {
  return add_weight(name, type, init, false);
}

Value Layer::statistic(std::string_view name, const TensorType& type, Init init) {
  return add_weight(name, type, init, true);
}

// Only what is in Region::parameters gets a gradient and the optimizer's state.
Value Layer::add_weight(std::string_view name, const TensorType& type, Init init,
                        bool is_statistic) {
  constexpr int alignment = 64;
  const bool learns = !is_statistic && !frozen;
  int& size = learns ? network.parameter_size : network.statistics_size;
  const Location location{learns ? Region::parameters : Region::statistics,
                          round_up(size, alignment)};
  const Weight weight{
      fmt::format("{}.{}", name_, name), type, location, init, is_statistic, frozen};
  if (std::ranges::count(network.weights, weight.name, &Weight::name) > 0)
    arguments.fail(
        fmt::format("an earlier layer has the name '{}', or this one has two weights called '{}'; "
                    "choose another name",
                    name_, name));
  if (type.too_large() || type.size() > max_tensor_elements - weight.location.offset)
    arguments.fail(fmt::format("with this {} of {} the model has more than {} weights; use fewer",
                               name, to_string(type.dimensions()), max_tensor_elements));
  size = weight.location.offset + type.size();
  network.weights.push_back(weight);
  return network.graph.input(type, weight.location);
}

void Layer::require_image(const Value& x) const {
  if (x.type.layout != Layout::channels_last)
    arguments.fail(fmt::format(
        "it needs an image, but gets a flat row of {}; move it before flatten", x.type.c));
}

Window Layer::window_over(const Value& x, std::array<int, 2> dilation) const {
  require_image(x);
  const auto along = [&](std::size_t index, int input) {
    WindowAxis axis{arguments.pair("size")[index], arguments.pair("stride")[index],
                    dilation[index]};
    if (arguments.is("padding", "same")) {
      const int reach = (divide_up(input, axis.stride) - 1) * axis.stride + axis.extent();
      const int total = std::max(0, reach - input);
      axis.pad_before = total / 2;
      axis.pad_after = total - total / 2;
    } else {
      axis.pad_before = arguments.sides("padding")[2 * index];
      axis.pad_after = arguments.sides("padding")[2 * index + 1];
    }
    return axis;
  };
  return {along(0, x.type.h), along(1, x.type.w)};
}

}  // namespace convlet

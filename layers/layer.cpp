#include "layers/layer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "layers/catalog.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_nodes = 10'000;  // planning takes time in their square

[[noreturn]] void fail_unknown(const ModelText& text, const Term& term) {
  // Names from other frameworks, such as Conv2d and MaxPooling2D, begin with ours.
  std::string word = lower_case(term.word);
  std::erase(word, '_');
  std::string nearest = word == "linear" ? "dense" : "";
  std::size_t longest = 2;
  for (const std::string& name : layer_names()) {
    std::string bare = name;
    std::erase(bare, '_');
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(word, bare).in1 - word.begin());
    if (shared > longest) std::tie(longest, nearest) = std::pair(shared, name);
  }
  const std::string fix = word == "softmax" ? "leave it out, since the loss applies it"
                          : !nearest.empty()
                              ? "did you mean " + nearest + "?"
                              : fmt::format("use {}", fmt::join(layer_names(), ", "));
  text.fail_at(term.place, fmt::format("there is no layer '{}'; {}", printable(term.word), fix));
}

}  // namespace

Layer::Layer(const Architecture& architecture, Network& network, Arguments arguments,
             std::string name, bool frozen)
    : arguments(std::move(arguments)),
      network(network),
      graph(network.graph),
      frozen(frozen),
      architecture_(architecture),
      name_(std::move(name)) {}

Value Layer::build_model(const Architecture& architecture, Network& network, Value x) {
  const ModelText& text = architecture.text;
  const bool backbone_frozen = std::ranges::count(architecture.frozen, "backbone") > 0;
  for (std::size_t index = 0; index < text.layers().size(); ++index) {
    const bool in_backbone = index < text.backbone_size();
    x = build(architecture, network, text.layers()[index], std::to_string(index),
              in_backbone && backbone_frozen, x, network.full_text);
    if (in_backbone) network.backbone_weights = network.weights.size();
    if (!network.weights.empty() && network.parameter_size == 0 && network.dropout_layers == 0)
      network.features = x;
  }
  return x;
}

Value Layer::build(const Architecture& architecture, Network& network, const Term& term,
                   const std::string& place, bool in_frozen, const Value& x, std::string& text) {
  const LayerKind* kind = find_layer_kind(term.word);
  if (kind == nullptr) fail_unknown(architecture.text, term);
  Arguments arguments(architecture.text, term, kind->signature, architecture.classes);
  if (network.graph.nodes.size() > max_nodes)
    arguments.fail(fmt::format("the model has more than {} operations", max_nodes));

  const std::string name = arguments.name().empty() ? place : arguments.name();
  const bool frozen =
      in_frozen || std::ranges::any_of(architecture.frozen, [&](const std::string& layer) {
        return lies_in(name, layer) || lower_case(term.word) == layer;
      });
  network.graph.current_layer = name;
  Layer layer(architecture, network, std::move(arguments), name, frozen);
  const Value y = kind->build(layer, x);
  text += (text.empty() ? "" : " ") + layer.arguments.full_text();
  return y;
}

Value Layer::build_argument(std::string_view key, const Value& x) {
  std::string text;
  Value y = x;
  for (int index = 0; const Term& term : arguments.terms(key))
    y = build(architecture_, network, term, fmt::format("{}.{}.{}", name_, key, index++), frozen, y,
              text);
  arguments.rewrite(key, text);
  graph.current_layer = name_;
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
    arguments.fail(fmt::format("an earlier layer has the name '{}'; choose another", name_));
  if (type.too_large() || type.size() > max_tensor_elements - weight.location.offset)
    arguments.fail(fmt::format("with this {} of {} the model has more than {} weights; use fewer",
                               name, to_string(type.dimensions()), max_tensor_elements));
  size = weight.location.offset + type.size();
  network.weights.push_back(weight);
  return graph.input(type, weight.location);
}

void Layer::require_image(const Value& x) const {
  if (x.type.layout != Layout::channels_last)
    arguments.fail(fmt::format(
        "it needs an image, but gets a flat row of {}; move it before flatten", x.type.c));
}

Window Layer::window_over(const Value& x, std::array<int, 2> dilation) const {
  require_image(x);
  const auto along = [&](int index, int input) {
    WindowAxis axis{arguments.pair("size")[index], arguments.pair("stride")[index],
                    dilation[index]};
    if (arguments.is("padding", "same")) {
      const int reach = (divide_up(input, axis.stride) - 1) * axis.stride + axis.extent();
      const int total = std::max(0, reach - input);
      axis.pad_before = total / 2;
      axis.pad_after = total - total / 2;
    } else {
      axis.pad_before = axis.pad_after = arguments.pair("padding", 0)[index];
    }
    return axis;
  };
  const Window window{along(0, x.type.h), along(1, x.type.w)};
  const TensorType padded{x.type.n, window.y.padded(x.type.h), window.x.padded(x.type.w), x.type.c};
  if (window.y.extent() > padded.h || window.x.extent() > padded.w)
    arguments.fail(fmt::format(
        "its {}x{} window does not fit the {} image it gets; pad, pool less, or use larger images",
        window.y.extent(), window.x.extent(), sample_shape(x)));
  if (padded.too_large()) arguments.fail("padding", "the padded batch is too large; pad less");
  return window;
}

TensorType Layer::windowed_type(const Value& x, const Window& window, int channels) const {
  const TensorType y{x.type.n, window.y.positions(x.type.h), window.x.positions(x.type.w),
                     channels};
  if (y.too_large())
    arguments.fail(
        fmt::format("its output of {} is past the limit of {} elements; use a smaller "
                    "batch, image or layer",
                    to_string(y.dimensions()), max_tensor_elements));
  return y;
}

std::string sample_shape(const Value& x) {
  const std::vector<std::int64_t> dimensions = x.type.dimensions();
  return to_string({dimensions.begin() + 1, dimensions.end()});
}

}  // namespace convlet

#include "layers/catalog.h"

#include <array>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

template <Activation Kind>
Value activate(Layer& layer, const Value& x) {
  return activation(layer, x, Kind);
}

constexpr std::array kinds{
    LayerKind{"conv(filters, size, stride=1, padding=0, dilation=1, groups=1, bias=true)", conv},
    LayerKind{"dense(units=classes, bias=true)", dense},
    LayerKind{"dropout(p)", dropout},
    LayerKind{"dropout2d(p)", dropout2d},
    LayerKind{"maxpool(size, stride=size, padding=0)", maxpool},
    LayerKind{"avgpool(size, stride=size, padding=0)", avgpool},
    LayerKind{"global_avgpool", global_avgpool},
    LayerKind{"batchnorm", batchnorm},
    LayerKind{"flatten", flatten},
    LayerKind{"residual(body, shortcut=none)", residual},
    LayerKind{"relu", activate<Activation::relu>},
    LayerKind{"relu6", activate<Activation::relu6>},
    LayerKind{"leaky_relu(slope=0.01)", activate<Activation::leaky_relu>},
    LayerKind{"gelu", activate<Activation::gelu>},
    LayerKind{"silu", activate<Activation::silu>},
    LayerKind{"tanh", activate<Activation::tanh>},
    LayerKind{"sigmoid", activate<Activation::sigmoid>},
};

std::string_view name(const LayerKind& kind) {
  return kind.signature.substr(0, kind.signature.find('('));
}

}  // namespace

const LayerKind* find_layer_kind(const std::string& word) {
  for (const LayerKind& kind : kinds)
    if (name(kind) == lower_case(word)) return &kind;
  return nullptr;
}

std::vector<std::string> layer_names() {
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const LayerKind& kind : kinds) names.emplace_back(name(kind));
  return names;
}

void backward_any(const Op& op, Backward& g, const Value& dy) {
  std::visit(
      [&](const auto& typed) {
        if constexpr (requires { backward(typed, g, dy); })
          backward(typed, g, dy);
        else
          fail("internal error: {} has no gradient", typed.name);
      },
      op);
}

}  // namespace convlet

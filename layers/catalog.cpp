#include "layers/catalog.h"

#include <algorithm>
#include <iterator>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

#define CONVLET_LAYER_KIND(name, arguments) {#name arguments, name},
const std::vector<LayerKind>& built_in_layers() {
  static const std::vector<LayerKind> kinds{CONVLET_LAYERS(CONVLET_LAYER_KIND)};
  return kinds;
}

std::string name_of_kind(const LayerKind& kind) {
  return lower_case(kind.signature.substr(0, kind.signature.find('(')));
}

}  // namespace

const LayerKind* find_layer_kind(const std::string& word,
                                 const std::vector<LayerKind>& own_layers) {
  for (const std::vector<LayerKind>* kinds : {&own_layers, &built_in_layers()})
    if (const auto found = std::ranges::find(*kinds, lower_case(word), name_of_kind);
        found != kinds->end())
      return &*found;
  return nullptr;
}

std::vector<std::string> layer_names() {
  std::vector<std::string> names;
  std::ranges::transform(built_in_layers(), std::back_inserter(names), name_of_kind);
  return names;
}

void backward_any(const Op& op, Backward& g, const Value& dy) {
  std::visit(
      [&](const auto& typed) {
        if constexpr (requires { backward(typed, g, dy); })
          backward(typed, g, dy);
        else
          fail("layer {}: {} has no gradient; give the layer one with Layer::with_gradient",
               g.graph().current_layer, typed.name);
      },
      op);
}

}  // namespace convlet

#include "layers/catalog.h"

#include <array>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

#define CONVLET_LAYER_KIND(name, version, arguments) LayerKind{#name arguments, version, name},
constexpr std::array kinds{CONVLET_LAYERS(CONVLET_LAYER_KIND)};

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
          fail(ErrorKind::internal, "internal error: {} has no gradient", typed.name);
      },
      op);
}

}  // namespace convlet

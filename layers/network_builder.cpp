#include "layers/network_builder.h"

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

Value NetworkBuilder::build_model(const Value& input) {
  const ModelText& text = architecture_.text;
  const bool backbone_frozen = std::ranges::count(architecture_.frozen, "backbone") > 0;
  results_.push_back({"input", input, 0, true});
  std::size_t last = 0;
  for (std::size_t index = 0; index < text.layers().size(); ++index) {
    const bool in_backbone = index < text.backbone_size();
    last = build(text.layers()[index], std::to_string(index), in_backbone && backbone_frozen, last,
                 network.full_text);
    if (in_backbone) network.backbone_weights = network.weights.size();
    network.stages.push_back(
        {results_[last].name, results_[last].value, network.graph.nodes.size(),
         !network.weights.empty() && network.parameter_size == 0 && network.dropout_layers == 0});
  }
  const Value output = read(last);
  for (const Result& result : results_)
    if (!result.is_read)
      text.fail_at(result.place,
                   "nothing reads this layer's result; give it a name= and put that in a join or a "
                   "from=, or remove it");
  return output;
}

Value NetworkBuilder::build_nested(const std::vector<Term>& terms, const std::string& prefix,
                                   bool frozen, const Value& x, std::string& text) {
  std::size_t last = results_.size();
  results_.push_back({"", x, 0, true});
  for (int index = 0; const Term& term : terms)
    last = build(term, prefix + std::to_string(index++), frozen, last, text);
  return read(last);
}

std::size_t NetworkBuilder::build(const Term& term, const std::string& position, bool in_frozen,
                                  std::size_t previous, std::string& text) {
  const LayerKind* kind = find_layer_kind(term.word, architecture_.own_layers);
  if (kind == nullptr) fail_unknown(architecture_.text, term);
  if (const LayerKind* built_in = find_layer_kind(term.word); built_in == nullptr)
    network.own_layers.insert(lower_case(term.word));
  else if (kind != built_in)
    architecture_.text.fail_at(
        term.place, fmt::format("'{}' is built in; give your own layer another name", term.word));
  Arguments arguments(architecture_.text, term, kind->signature, architecture_.outputs);
  if (network.graph.nodes.size() > max_nodes)
    arguments.fail(fmt::format("the model has more than {} operations", max_nodes));

  const std::string name = arguments.name().empty() ? position : arguments.name();
  const bool frozen =
      in_frozen || std::ranges::any_of(architecture_.frozen, [&](const std::string& layer) {
        return lies_in(name, layer) || lower_case(term.word) == layer;
      });
  network.graph.current_layer = name;
  Layer layer(*this, std::move(arguments), name, frozen);
  for (const Term& input : layer.arguments.inputs()) layer.inputs.push_back(read(find(input)));
  if (layer.inputs.empty()) layer.inputs.push_back(read(previous));

  const Value y = kind->build(layer, layer.inputs[0]);
  if (!network.graph.has(y)) layer.arguments.fail("its function returns no value of the graph");
  text += (text.empty() ? "" : " ") + layer.arguments.full_text();
  results_.push_back({name, y, term.place});
  return results_.size() - 1;
}

Value NetworkBuilder::read(std::size_t result) {
  results_[result].is_read = true;
  return results_[result].value;
}

std::size_t NetworkBuilder::find(const Term& name) const {
  const auto count = std::ranges::count(results_, name.word, &Result::name);
  if (count != 1)
    architecture_.text.fail_at(
        name.place, count == 0
                        ? fmt::format("no earlier layer has the name '{0}'; give one name={0}, or "
                                      "write input for the model's input",
                                      printable(name.word))
                        : fmt::format("{} earlier layers have the name '{}'; rename all but one",
                                      count, printable(name.word)));
  return std::ranges::find(results_, name.word, &Result::name) - results_.begin();
}

}  // namespace convlet

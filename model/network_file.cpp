#include "model/network_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "layers/catalog.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

Metadata NetworkFile::description(const NetworkState& network) {
  Metadata metadata{{"format", "pt"},
                    {format_key, std::to_string(format)},
                    {"model", network.shape_graph.full_text},
                    {"input_shape", network.shape().to_string()}};
  if (const auto& own = network.shape_graph.own_layers; !own.empty())
    metadata["own_layers"] = fmt::format("{}", fmt::join(own, ","));
  return metadata;
}

TensorsToWrite NetworkFile::tensors_of(const NetworkState& network) {
  TensorsToWrite tensors;
  for (const Weight& weight : network.shape_graph.weights)
    tensors[weight.name] =
        tensor_of(weight, [values = network.values.of(weight)](std::span<float> to) {
          std::ranges::copy(values, to.begin());
        });
  return tensors;
}

TensorToWrite NetworkFile::tensor_of(const Weight& weight,
                                     std::function<void(std::span<float>)> read) {
  return {weight.type.dimensions(), [type = weight.type, read = std::move(read)] {
            std::vector<float> values(type.size());
            read(values);
            if (type.h * type.w == 1) return values;
            std::vector<float> reordered(values.size());
            to_channels_first(type, values.data(), reordered.data());
            return reordered;
          }};
}

NetworkFile::NetworkFile(File file, const std::vector<LayerKind>& own_layers)
    : name_(file.name()), file_(std::move(file)) {
  if (!is_convlet()) return;
  const auto version = parse_number<int>(entry(format_key));
  if (!version || *version < 1) damaged("its format version cannot be read");
  if (*version > format)
    fail("{} has format version {}, and this Convlet reads up to {}; update Convlet", name_,
         *version, format);
  if (entry("checksum") != file_.checksum()) damaged("its tensors do not match their checksum");
  if (!file_.metadata_is_intact())
    fail(
        "{} is damaged: its metadata does not match its checksum; copy it again, or if it was "
        "edited on purpose, remove the entry metadata_checksum",
        name_);
  for (const std::string& layer : split_list(has_entry("own_layers") ? entry("own_layers") : ""))
    if (find_layer_kind(layer, own_layers) == nullptr)
      fail(
          "{} uses the layer '{}', which is not built in; open it in C++, with "
          "convlet::core::Model::load(path, layers)",
          name_, printable(layer));
}

const std::string& NetworkFile::entry(const std::string& key) const {
  const auto found = file_.metadata.find(key);
  if (found == file_.metadata.end()) damaged(fmt::format("its metadata has no '{}'", key));
  return found->second;
}

void NetworkFile::damaged(std::string_view cause) const {
  fail("{} is damaged: {}; copy it again, or train again", name_, cause);
}

Normalization NetworkFile::normalization() const try {
  const auto stored = nlohmann::json::parse(entry("preprocessing"));
  Normalization read{stored.value("mean", std::vector{0.0F}),
                     stored.value("std", std::vector{1.0F})};
  if (stored.at("pixel_range") != nlohmann::json{0, 1} || read.mean.empty() ||
      read.deviation.empty() || !(std::ranges::min(read.deviation) > 0))
    damaged("its preprocessing is unknown");
  return read;
} catch (const nlohmann::json::exception&) {
  damaged("its preprocessing cannot be read");
}

void NetworkFile::check_tensors_match(std::span<const Weight> weights,
                                      const std::vector<std::string>& replaced) const {
  std::vector<std::string> faults;
  auto spare = file_.tensors;
  for (const std::string& layer : replaced)
    std::erase_if(spare, [&](const auto& tensor) {
      return lies_in(tensor.first, layer) &&
             std::ranges::count(weights, tensor.first, &Weight::name) == 0;
    });
  for (const Weight& weight : weights) {
    const auto stored = spare.extract(weight.name);
    if (stored.empty())
      faults.push_back(weight.name + " is missing");
    else if (stored.mapped().shape != weight.type.dimensions())
      faults.push_back(fmt::format("{} is {}, not {}", weight.name,
                                   printable(to_string(stored.mapped().shape)),
                                   to_string(weight.type.dimensions())));
  }
  for (const auto& [name, tensor] : spare)
    // PyTorch's batch norm counts its steps.
    if (!name.ends_with(".num_batches_tracked") && !contains(name, "/"))
      faults.push_back(printable(name) + " has no layer");
  if (faults.empty()) return;

  constexpr std::size_t shown = 6;
  if (const std::size_t count = faults.size(); count > shown + 1) {
    faults.resize(shown);
    faults.push_back(fmt::format("and {} more", count - shown));
  }
  fail(
      "{} does not fit the model: {}; use the model, image shape and classes that these weights "
      "were made for",
      name_, fmt::join(faults, ", "));
}

void NetworkFile::read(const std::string& name, const Weight& weight, std::span<float> to) const {
  if (!file_.tensors.contains(name)) damaged(name + " is missing");
  const StoredTensor& tensor = file_.tensors.at(name);
  const std::size_t width = StoredTensor::float_bytes(tensor.dtype);
  if (width == 0)
    fail("{} stores {} as {}; convert the weights to float32", name_, name,
         printable(tensor.dtype));
  if (tensor.bytes != to.size() * width) damaged(name + " has the wrong length for its shape");
  to_channels_last(weight.type, file_.floats_of(tensor).data(), to.data());
}

void NetworkFile::read_weights(std::span<const Weight> weights, WeightValues& to,
                               const std::vector<std::string>& replaced) const {
  check_tensors_match(weights, replaced);
  for (const Weight& weight : weights) read(weight.name, weight, to.of(weight));
  if (!to.all_finite())
    fail("{} holds weights that are not finite; use ones from before their training diverged",
         name_);
}

}  // namespace convlet

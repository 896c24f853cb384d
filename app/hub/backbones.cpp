#include "app/hub/backbones.h"

#include <fmt/ranges.h>

#include <array>

#include "layers/models/built_in.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// blocks.1.0.conv_dw.weight is features.2.conv.1.0.weight.
std::string to_torchvision_mobilenet(const std::string& tensor) {
  using Names = std::map<std::string, std::string>;
  static const Names layers = [] {
    Names names{{"conv_stem", "features.0.0"},
                {"bn1", "features.0.1"},
                {"blocks.0.0.conv_dw", "features.1.conv.0.0"},
                {"blocks.0.0.bn1", "features.1.conv.0.1"},
                {"blocks.0.0.conv_pw", "features.1.conv.1"},
                {"blocks.0.0.bn2", "features.1.conv.2"},
                {"conv_head", "features.18.0"},
                {"bn2", "features.18.1"},
                {"classifier", "classifier.1"}};
    const Names parts{{"conv_pw", "0.0"}, {"bn1", "0.1"},    {"conv_dw", "1.0"},
                      {"bn2", "1.1"},     {"conv_pwl", "2"}, {"bn3", "3"}};
    for (int stage = 1, number = 2; const int blocks : {2, 3, 4, 3, 3, 1}) {
      for (int block = 0; block < blocks; ++block, ++number)
        for (const auto& [theirs, ours] : parts)
          names[fmt::format("blocks.{}.{}.{}", stage, block, theirs)] =
              fmt::format("features.{}.conv.{}", number, ours);
      ++stage;
    }
    return names;
  }();
  const std::size_t dot = tensor.rfind('.');
  const auto layer = layers.find(tensor.substr(0, dot));
  return layer == layers.end() || dot == std::string::npos ? tensor
                                                           : layer->second + tensor.substr(dot);
}

/// The prefix "head." is reserved for the layers that users add to a backbone.
std::string to_own_convnext(const std::string& tensor) {
  if (tensor.starts_with("head.")) return tensor.substr(std::string_view("head.").size());
  return tensor.ends_with(".gamma") ? tensor + ".weight" : tensor;
}

const std::vector<Backbone>& backbones() {
  constexpr std::string_view apache = "Apache-2.0";
  static const std::vector<Backbone> all{
      {"resnet18",
       {"timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", 46'807'446, 0xCA8FFB17,
        apache}},
      {"resnet50",
       {"timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", 102'469'840,
        0x2CC63D85, apache}},
      {"mobilenet-v2",
       {"timm/mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481", 14'184'144,
        0x6E1855AD, apache},
       to_torchvision_mobilenet},
      {"mobilenet-v3",
       {"timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7",
        22'058'321, 0x08857475, apache}},
      {"efficientnet-b0",
       {"timm/efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a", 21'355'344,
        0x94D834AF, apache}},
      {"convnext-tiny",
       {"timm/convnext_tiny.fb_in22k_ft_in1k", "bc48a87f119bae1b06418f5340bfa97ef75d4609",
        114'374'272, 0xBDC8F83B, apache},
       to_own_convnext}};
  return all;
}

}  // namespace

void Backbone::adapt(ModelFile& file) const {
  if (file.is_convlet() || rename == nullptr) return;
  file.change_tensors([&](std::string& tensor, std::vector<std::int64_t>& dimensions) {
    tensor = rename(tensor);
    if (contains(tensor, ".mlp.") && dimensions.size() == 2) dimensions.resize(4, 1);
  });
}

const Backbone* find_backbone(const ModelText& text) {
  const auto found = std::ranges::find(backbones(), text.origin(), &Backbone::name);
  return found == backbones().end() ? nullptr : &*found;
}

const Backbone& backbone_named(const std::string& model) {
  if (const Backbone* backbone = find_backbone(resolve_model(model))) return *backbone;
  std::vector<std::string_view> names;
  for (const Backbone& backbone : backbones()) names.push_back(backbone.name);
  fail("only {} have pretrained weights to fetch; for another model, give a safetensors file to {}",
       fmt::join(names, ", "), option("weights"));
}

}  // namespace convlet

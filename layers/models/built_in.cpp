#include "layers/models/built_in.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "layers/catalog.h"

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view text;
  std::string (*write_text)() = nullptr;  // for one that is too long to spell out
};

constexpr std::array built_ins{
    BuiltIn{"mlp", "flatten dense(512) relu dropout(0.2) dense(512) relu dropout(0.2) dense"},
    BuiltIn{"table-mlp",
            "flatten dense(128) relu dropout(0.15) dense(128) relu dropout(0.15) dense"},
    BuiltIn{"lenet",
            "conv(20,5) maxpool(2) conv(50,5) maxpool(2) "
            "flatten dense(500) relu dropout(0.5) dense"},
    BuiltIn{"bayes-lenet",
            "conv(20,5) dropout(0.5) maxpool(2) conv(50,5) dropout(0.5) maxpool(2) "
            "flatten dense(500) relu dropout(0.5) dense"},
    BuiltIn{"small-cnn",
            "conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) flatten dropout(0.5) dense"},
    BuiltIn{"quick-cnn",
            "conv(16,6,stride=2,bias=false) maxpool(2) batchnorm relu "
            "conv(64,3,bias=false) batchnorm relu flatten dropout(0.1) dense"},
    BuiltIn{"wide-cnn",
            "conv(32,3) relu conv(64,3) relu maxpool(2) dropout(0.25) "
            "flatten dense(128) relu dropout(0.5) dense"},
    BuiltIn{"vgg-bn", R"(
conv(32,3,padding=1,bias=false) batchnorm relu
conv(32,3,padding=1,bias=false) batchnorm relu maxpool(2)
conv(64,3,padding=1,bias=false) batchnorm relu
conv(64,3,padding=1,bias=false) batchnorm relu maxpool(2)
conv(128,3,padding=1,bias=false) batchnorm relu
conv(128,3,padding=1,bias=false) batchnorm relu
global_avgpool flatten dropout(0.3) dense)"},
    BuiltIn{"photo-cnn", R"(
conv(16,3,stride=2,padding=1,bias=false) batchnorm relu maxpool(2)
conv(32,3,padding=1,bias=false) batchnorm relu maxpool(2)
conv(64,3,padding=1,bias=false) batchnorm relu maxpool(2)
conv(96,3,padding=1,bias=false) batchnorm relu maxpool(2)
conv(160,3,padding=1,bias=false) batchnorm relu
global_avgpool flatten dropout(0.3) dense)"},
    BuiltIn{"multi-label-cnn", R"(
      conv(16,3,padding=1,bias=false) batchnorm relu maxpool(2)
      conv(32,3,padding=1,bias=false) batchnorm relu maxpool(2)
      conv(48,3,padding=1,bias=false) batchnorm relu
      conv(96,3,padding=1,bias=false) batchnorm relu
      global_maxpool flatten dropout(0.2) dense)"},
    BuiltIn{"regression-cnn", R"(
      conv(16,3,padding=1,bias=false) batchnorm relu maxpool(2)
      conv(48,3,padding=1,bias=false) batchnorm relu maxpool(2)
      conv(64,3,padding=1,bias=false) batchnorm relu maxpool(2)
      flatten dense(128) relu dropout(0.15) dense)"},
    BuiltIn{"unet", "", [] { return unet_text(1); }},
    BuiltIn{"unet-2", "", [] { return unet_text(2); }},
    BuiltIn{"unet-4", "", [] { return unet_text(4); }},
    BuiltIn{"unet-8", "", [] { return unet_text(8); }},
    BuiltIn{"resnet18", "", resnet18_text},
    BuiltIn{"resnet50", "", resnet50_text},
    BuiltIn{"mobilenet-v2", "", mobilenet_v2_text},
    BuiltIn{"mobilenet-v3", "", mobilenet_v3_text},
    BuiltIn{"efficientnet-b0", "", efficientnet_b0_text},
    BuiltIn{"convnext-tiny", "", convnext_tiny_text},
};

}  // namespace

std::vector<std::string> built_in_model_names() {
  std::vector<std::string> names;
  names.reserve(built_ins.size());
  for (const BuiltIn& model : built_ins) names.emplace_back(model.name);
  return names;
}

ModelText resolve_model(const std::string& model) {
  std::string name = lower_case(model);
  std::ranges::replace(name, '_', '-');
  for (const BuiltIn& built_in : built_ins)
    if (built_in.name == name)
      return {built_in.write_text != nullptr ? built_in.write_text() : std::string(built_in.text),
              name};

  std::error_code ignored;
  const bool could_be_text = model.find_first_of("(#\n") != std::string::npos;
  const bool looks_like_path = !could_be_text && model.find_first_of("/\\.") != std::string::npos;
  if (model.ends_with(".safetensors"))
    fail("{} holds weights, not model text; give it to {}", model, option("weights"));
  if (looks_like_path || std::filesystem::is_regular_file(model, ignored))
    return {read_file(model, ModelText::max_bytes), model};

  ModelText text(model, "model");
  if (!could_be_text && text.layers().size() == 1 && find_layer_kind(model) == nullptr)
    fail("there is no model or file named '{}'; the built-in models are {}", printable(model),
         fmt::join(built_in_model_names(), ", "));
  return text;
}

}  // namespace convlet

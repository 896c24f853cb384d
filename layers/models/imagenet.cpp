// The networks that have ImageNet weights, as model text. The ResNets and MobileNetV2 have the
// names that torchvision gives their layers, and the others have timm's.
#include <fmt/core.h>

#include "layers/models/built_in.h"

namespace convlet {
namespace {

struct ConvLayer {
  int filters;
  int size;
  int stride = 1;
  int groups = 1;
};

std::string normalized_conv(ConvLayer conv, const std::string& conv_name,
                            const std::string& norm_name) {
  return fmt::format(
      "conv({},{},stride={},padding={},groups={},bias=false,name={}) batchnorm(name={})",
      conv.filters, conv.size, conv.stride, conv.size / 2, conv.groups, conv_name, norm_name);
}

/// A stage of MobileNetV3 or EfficientNet. Only its first block has the stride.
struct InvertedStage {
  std::vector<int> widths;  // of each block, between its two 1x1 convolutions
  int filters;
  int size;
  int stride;
  const char* activation;
  int (*squeezed)(int inputs, int width) = nullptr;  // for squeeze-and-excitation, if it has that
};

std::string inverted_residuals(const std::vector<InvertedStage>& stages, int inputs,
                               const char* squeeze_activation, const char* gate) {
  std::string text;
  for (int number = 0; const InvertedStage& stage : stages) {
    for (int block = 0; const int width : stage.widths) {
      const std::string name = fmt::format("blocks.{}.{}", number, block);
      const int stride = block++ == 0 ? stage.stride : 1;
      int norms = 0;
      const auto unit = [&](ConvLayer conv, const char* part) {
        return normalized_conv(conv, name + part, fmt::format("{}.bn{}", name, ++norms)) + " ";
      };
      const bool expands = width != inputs;
      std::string body = expands ? unit({width, 1}, ".conv_pw") + stage.activation + " " : "";
      body += unit({width, stage.size, stride, width}, ".conv_dw") + stage.activation;
      if (stage.squeezed != nullptr)
        body += fmt::format(
            "(name={0}.act) global_avgpool conv({1},1,name={0}.se.conv_reduce) {2} "
            "conv({3},1,name={0}.se.conv_expand) {4}(name={0}.se.gate) "
            "multiply({0}.act,{0}.se.gate)",
            name, stage.squeezed(inputs, width), squeeze_activation, width, gate);
      body += " " + unit({stage.filters, 1}, expands ? ".conv_pwl" : ".conv_pw");
      const bool keeps_shape = stride == 1 && inputs == stage.filters;
      text += keeps_shape ? fmt::format("residual({}, name={})\n", body, name) : body + "\n";
      inputs = stage.filters;
    }
    ++number;
  }
  return text;
}

}  // namespace

// He et al., 2016.
std::string resnet18_text() {
  std::string text =
      normalized_conv({64, 7, 2}, "conv1", "bn1") + " relu maxpool(3,stride=2,padding=1)\n";
  for (int stage = 1, filters = 64; stage <= 4; ++stage, filters *= 2)
    for (const int block : {0, 1}) {
      const std::string name = fmt::format("layer{}.{}", stage, block);
      const int stride = stage > 1 && block == 0 ? 2 : 1;
      const std::string shortcut =
          stride == 1 ? "none"
                      : normalized_conv({filters, 1, stride}, name + ".downsample.0",
                                        name + ".downsample.1");
      text += fmt::format("residual({} relu {}, shortcut={}, name={}) relu\n",
                          normalized_conv({filters, 3, stride}, name + ".conv1", name + ".bn1"),
                          normalized_conv({filters, 3}, name + ".conv2", name + ".bn2"), shortcut,
                          name);
    }
  return text + "global_avgpool flatten dropout(0.2) dense(name=fc)";
}

std::string resnet50_text() {
  std::string text =
      normalized_conv({64, 7, 2}, "conv1", "bn1") + " relu maxpool(3,stride=2,padding=1)\n";
  for (int stage = 1, width = 64; const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const std::string name = fmt::format("layer{}.{}", stage, block);
      const int stride = stage > 1 && block == 0 ? 2 : 1;
      const std::string shortcut =
          block > 0 ? "none"
                    : normalized_conv({4 * width, 1, stride}, name + ".downsample.0",
                                      name + ".downsample.1");
      text += fmt::format("residual({} relu {} relu {}, shortcut={}, name={}) relu\n",
                          normalized_conv({width, 1}, name + ".conv1", name + ".bn1"),
                          normalized_conv({width, 3, stride}, name + ".conv2", name + ".bn2"),
                          normalized_conv({4 * width, 1}, name + ".conv3", name + ".bn3"), shortcut,
                          name);
    }
    ++stage, width *= 2;
  }
  return text + "global_avgpool flatten dropout(0.2) dense(name=fc)";
}

// Sandler et al., 2018.
std::string mobilenet_v2_text() {
  struct Stage {
    int expansion, filters, blocks, stride;
  };
  const auto unit = [](ConvLayer conv, const std::string& name) {
    return normalized_conv(conv, name + ".0", name + ".1") + " relu6 ";
  };
  std::string text = unit({32, 3, 2}, "features.0") + "\n";
  int inputs = 32;
  int number = 1;
  for (const Stage stage : {Stage{1, 16, 1, 1},
                            {6, 24, 2, 2},
                            {6, 32, 3, 2},
                            {6, 64, 4, 2},
                            {6, 96, 3, 1},
                            {6, 160, 3, 2},
                            {6, 320, 1, 1}})
    for (int block = 0; block < stage.blocks; ++block, ++number) {
      int part = 0;
      const auto next_name = [&] { return fmt::format("features.{}.conv.{}", number, part++); };
      const int wide = inputs * stage.expansion;
      std::string body = stage.expansion > 1 ? unit({wide, 1}, next_name()) : "";
      body += unit({wide, 3, block == 0 ? stage.stride : 1, wide}, next_name());
      const std::string projection = next_name();
      body += normalized_conv({stage.filters, 1}, projection, next_name());
      text +=
          block == 0 ? body + "\n" : fmt::format("residual({}, name=features.{})\n", body, number);
      inputs = stage.filters;
    }
  return text + unit({1280, 1}, "features.18") +
         "\nglobal_avgpool flatten dropout(0.2) dense(name=classifier.1)";
}

// The large one of Howard et al., 2019.
std::string mobilenet_v3_text() {
  const auto quarter = [](int /*inputs*/, int width) { return (width / 4 + 7) / 8 * 8; };
  return normalized_conv({16, 3, 2}, "conv_stem", "bn1") + " hardswish\n" +
         inverted_residuals({{{16}, 16, 3, 1, "relu"},
                             {{64, 72}, 24, 3, 2, "relu"},
                             {{72, 120, 120}, 40, 5, 2, "relu", quarter},
                             {{240, 200, 184, 184}, 80, 3, 2, "hardswish"},
                             {{480, 672}, 112, 3, 1, "hardswish", quarter},
                             {{672, 960, 960}, 160, 5, 2, "hardswish", quarter}},
                            16, "relu", "hardsigmoid") +
         normalized_conv({960, 1}, "blocks.6.0.conv", "blocks.6.0.bn1") +
         " hardswish\nglobal_avgpool conv(1280,1,name=conv_head) hardswish "
         "flatten dropout(0.2) dense(name=classifier)";
}

// Tan and Le, 2019.
std::string efficientnet_b0_text() {
  const auto quarter = [](int inputs, int /*width*/) { return inputs / 4; };
  return normalized_conv({32, 3, 2}, "conv_stem", "bn1") + " silu\n" +
         inverted_residuals({{{32}, 16, 3, 1, "silu", quarter},
                             {{96, 144}, 24, 3, 2, "silu", quarter},
                             {{144, 240}, 40, 5, 2, "silu", quarter},
                             {{240, 480, 480}, 80, 3, 2, "silu", quarter},
                             {{480, 672, 672}, 112, 5, 1, "silu", quarter},
                             {{672, 1152, 1152, 1152}, 192, 5, 2, "silu", quarter},
                             {{1152}, 320, 3, 1, "silu", quarter}},
                            32, "silu", "sigmoid") +
         normalized_conv({1280, 1}, "conv_head", "bn2") +
         " silu\nglobal_avgpool flatten dropout(0.2) dense(name=classifier)";
}

// Liu et al., 2022. A dense layer over each pixel is a 1x1 convolution.
std::string convnext_tiny_text() {
  std::string text = "conv(96,4,stride=4,name=stem.0) layernorm(eps=1e-6,name=stem.1)\n";
  for (int stage = 0, width = 96; const int blocks : {3, 3, 9, 3}) {
    if (stage > 0)
      text += fmt::format(
          "layernorm(eps=1e-6,name=stages.{0}.downsample.0) "
          "conv({1},2,stride=2,name=stages.{0}.downsample.1)\n",
          stage, width);
    for (int block = 0; block < blocks; ++block)
      text += fmt::format(
          "residual(conv({1},7,padding=3,groups={1},name={0}.conv_dw) "
          "layernorm(eps=1e-6,name={0}.norm) conv({2},1,name={0}.mlp.fc1) gelu "
          "conv({1},1,name={0}.mlp.fc2) scale(name={0}.gamma), name={0})\n",
          fmt::format("stages.{}.blocks.{}", stage, block), width, 4 * width);
    ++stage, width *= 2;
  }
  return text + "global_avgpool layernorm(eps=1e-6,name=norm) flatten dropout(0.2) dense(name=fc)";
}

}  // namespace convlet

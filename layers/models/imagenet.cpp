// ResNet-18 (He et al., 2016) and MobileNetV2 (Sandler et al., 2018) as model text, under the
// names that torchvision gives their layers.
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

}  // namespace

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

}  // namespace convlet

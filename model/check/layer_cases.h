// One table for the kernel tests, the gradient tests and the self-test. A new layer needs a row.
#pragma once

#include <array>

#include "model/check/trial.h"

namespace convlet {

// Most rows begin with a 1x1 convolution, so that the layer under test has an input gradient.
// Sizes are odd, or just past a vector, a tile or a block of some instruction set.
inline constexpr auto layer_cases = std::to_array({
    TrialCase{"first_layer", {1, 9, 11}, 3, "conv(5,3)"},
    TrialCase{"conv_one_pixel", {3, 3, 3}, 1, "conv(4,1) conv(17,3)"},
    TrialCase{"conv_padded", {3, 7, 6}, 5, "conv(19,1) conv(33,3,padding=1,bias=false) relu"},
    TrialCase{"conv_oblong", {2, 8, 11}, 2, "conv(3,1) conv(7,3x5,stride=2x3,padding=2x1)"},
    TrialCase{"conv_same", {2, 8, 7}, 3, "conv(5,1) conv(6,4,stride=3,padding=same) relu6"},
    TrialCase{"conv_dilated", {2, 9, 10}, 2, "conv(18,1) conv(9,3,dilation=2x3,padding=1)"},
    TrialCase{"conv_skips_pixels", {2, 8, 9}, 2, "conv(5,1) conv(4,1,stride=3,padding=2)"},
    TrialCase{"conv_grouped", {2, 6, 5}, 3, "conv(15,1) conv(57,3,groups=3,padding=1)"},
    TrialCase{"conv_depthwise", {2, 7, 7}, 2, "conv(18,1) conv(18,3,groups=18,stride=2,padding=1)"},
    TrialCase{"conv_depthwise_wide",
              {2, 11, 9},
              5,
              "conv(35,1) conv(35,5x2,groups=35,dilation=1x2,padding=2x1) relu6 maxpool(2)"},
    TrialCase{"conv_depthwise_rows",
              {2, 3, 17},
              2,
              "conv(19,1) conv(19,7,groups=19,padding=3) conv(19,2x5,groups=19,stride=2x1) "
              "conv(19,3,groups=19,padding=1)"},
    TrialCase{"conv_deep_pointwise", {2, 3, 3}, 2, "conv(521,1) conv(67,1) relu"},
    TrialCase{"conv_many_weights", {2, 4, 4}, 4, "conv(67,1) conv(131,3)"},
    TrialCase{
        "conv_3x3", {2, 11, 9}, 7, "conv(17,1) conv(21,3,padding=0x3) relu conv(16,3,padding=1)"},
    TrialCase{"conv_3x3_wide", {1, 4, 3}, 29, "conv(67,1) conv(131,3,padding=1)"},
    TrialCase{"conv_many_pixels", {1, 41, 43}, 2, "conv(2,1) conv(3,3,padding=1)"},
    TrialCase{"conv_large_tiles", {1, 13, 15}, 2, "conv(17,1) conv(19,3,padding=1) batchnorm relu"},
    TrialCase{"conv_depthwise_strided",
              {1, 19, 31},
              1,
              "conv(17,1) conv(17,5,groups=17,stride=2,padding=2) conv(17,3,groups=17,stride=2x3)"},
    TrialCase{"conv_many_images", {1, 5, 5}, 131, "conv(2,1) conv(3,2)"},
    TrialCase{"pooled_first_layer", {1, 27, 29}, 3, "conv(35,3) relu maxpool(2)"},
    TrialCase{"pooled", {2, 11, 9}, 5, "conv(21,1) conv(70,3,padding=1) relu maxpool(2)"},
    TrialCase{"pooled_long_rows", {1, 6, 6}, 3, "conv(59,1) conv(130,3) maxpool(2) relu6"},
    TrialCase{"pooled_many_windows", {1, 28, 26}, 2, "conv(9,1) conv(3,3) maxpool(2)"},
    TrialCase{"pooled_oblong",
              {2, 13, 17},
              2,
              "conv(17,1) conv(9,2,dilation=2,stride=1x2) maxpool(3x2,stride=4x2)"},
    TrialCase{"pooled_groups", {2, 8, 8}, 2, "conv(8,1) conv(12,3,groups=4) maxpool(3)"},
    TrialCase{"maxpool_overlapping", {2, 9, 8}, 3, "conv(19,1) relu maxpool(3,stride=2,padding=1)"},
    TrialCase{"maxpool_same", {2, 7, 5}, 2, "conv(3,1) maxpool(2,padding=same)"},
    TrialCase{"maxpool_large", {1, 18, 17}, 2, "conv(5,1) maxpool(17)"},
    TrialCase{"avgpool", {2, 9, 8}, 3, "conv(19,1) avgpool(3,stride=2,padding=1) avgpool(2x1)"},
    TrialCase{"global_avgpool", {2, 5, 7}, 3, "conv(21,1) global_avgpool"},
    TrialCase{"global_avgpool_large", {1, 23, 19}, 2, "conv(21,1) global_avgpool"},
    TrialCase{"flatten_large", {1, 23, 19}, 2, "conv(21,1)"},
    TrialCase{"dense", {3, 5, 7}, 13, "flatten dense(67) relu dense(1,bias=false) dense(5)"},
    TrialCase{"dense_deep", {1, 33, 35}, 35, "flatten dense(19) dense(531) relu6"},
    TrialCase{
        "activations", {2, 3, 5}, 3, "conv(7,1) leaky_relu(0.2) gelu conv(7,1) silu tanh sigmoid"},
    TrialCase{"activations_unfused", {2, 3, 5}, 3, "conv(7,1) gelu relu6 conv(5,1) silu relu"},
    TrialCase{"dropout", {2, 9, 7}, 5, "conv(11,1) dropout(0.3) flatten dense(37) dropout(0.5)"},
    TrialCase{"dropout2d", {2, 3, 2}, 3, "conv(261,1) dropout2d(0.4)"},
    TrialCase{"batchnorm", {2, 15, 13}, 7, "conv(19,1) batchnorm relu"},
    TrialCase{"batchnorm_frozen",
              {2, 7, 9},
              3,
              "conv(19,1) batchnorm relu6 conv(19,3,groups=19,bias=false) batchnorm "
              "conv(34,2,bias=false) batchnorm relu maxpool(2) batchnorm",
              "batchnorm"},
    TrialCase{"batchnorm_pooled",
              {2, 9, 7},
              5,
              "conv(19,1,bias=false) batchnorm relu maxpool(2) batchnorm silu conv(7,1,bias=false) "
              "batchnorm hardswish"},
    TrialCase{"batchnorm_flat", {2, 3, 3}, 9, "flatten dense(135) batchnorm"},
    TrialCase{"batchnorm_one_value", {2, 3, 3}, 1, "flatten dense(5) batchnorm"},
    TrialCase{"residual",
              {2, 6, 7},
              3,
              "conv(6,1) residual(relu conv(6,3,padding=1) residual(tanh)) relu "
              "residual(conv(9,3,stride=2,padding=1) batchnorm, shortcut=conv(9,1,stride=2)) relu"},
    TrialCase{"residual_of_pools",
              {2, 6, 6},
              2,
              "conv(4,1) relu residual(maxpool(2), shortcut=conv(4,1) maxpool(2))"},
    TrialCase{"padded_by_side",
              {2, 7, 6},
              3,
              "conv(17,1) conv(18,3,padding=0x3x2x1) conv(18,2,groups=18,stride=2,padding=1x0x0x2) "
              "maxpool(3,stride=2,padding=0x1x1x0) "
              "avgpool(3x2,stride=1,padding=1x1x0x1,count_padding=false)"},
    TrialCase{"global_maxpool", {2, 5, 7}, 3, "conv(21,1) relu global_maxpool"},
    TrialCase{"hard_activations",
              {2, 3, 5},
              3,
              "conv(19,1) hardswish conv(7,1) elu(0.7) conv(9,1) hardsigmoid"},
    TrialCase{"scale", {2, 5, 3}, 3, "conv(131,1) scale(bias=true) flatten dense(7) scale"},
    TrialCase{
        "layernorm", {2, 5, 3}, 3, "conv(37,1) layernorm conv(3,1) flatten layernorm(eps=0.1)"},
    TrialCase{"batchnorm_settings",
              {2, 5, 3},
              3,
              "conv(9,1) batchnorm(eps=0.3,momentum=0.4) conv(9,1) batchnorm(eps=0.2,name=b)",
              "b"},
    TrialCase{"gated",
              {2, 5, 3},
              3,
              "conv(19,1,name=x) global_avgpool(name=mean) multiply(mean,x,name=y) "
              "flatten(from=mean) dense(19,name=gate) multiply(y,gate,x,mean)"},
    TrialCase{"joined",
              {3, 5, 3},
              2,
              "conv(19,1,name=a) relu(name=b) conv(19,3,padding=1,from=input,name=c) "
              "add(a,b,c,a,name=d) concat(d,input,a,b,c,d,input,a,b)"},
    TrialCase{"upsample", {2, 5, 3}, 3, "conv(19,1) upsample(2) conv(3,1) upsample(1x3)"},
    TrialCase{"upsample_bilinear",
              {2, 7, 3},
              2,
              "conv(17,1) upsample(3x2,mode=bilinear) conv(2,1) "
              "upsample(2x1,mode=bilinear,align_corners=true)"},
    TrialCase{"conv_transpose",
              {2, 5, 3},
              3,
              "conv(19,1) conv_transpose(17,2) relu conv_transpose(3,3x1,bias=false)"},
    TrialCase{"u_net",
              {2, 14, 10},
              3,
              "conv(17,3,padding=1,bias=false) batchnorm relu(name=skip) maxpool(2) "
              "conv(9,3,padding=1) relu upsample(2,name=up) concat(up,skip) "
              "conv(16,3,padding=1,bias=false) batchnorm relu conv(classes,1)",
              "",
              true},
    TrialCase{"pixels_from_half_size",
              {2, 18, 6},
              2,
              "conv(5,3,stride=2,padding=1) relu conv(classes,1) upsample(2,mode=bilinear)",
              "",
              true},
});

}  // namespace convlet

#pragma once

#include "runtime/cuda/kernels/column_sums.h"
#include "runtime/cuda/kernels/conv.h"
#include "runtime/cuda/kernels/depthwise.h"
#include "runtime/cuda/kernels/elementwise.h"
#include "runtime/cuda/kernels/joins.h"
#include "runtime/cuda/kernels/layernorm.h"
#include "runtime/cuda/kernels/windows.h"

/// X(its name in the PTX, its type), for every kernel.
#define CONVLET_KERNELS(X)                                   \
  X(gather_images, EachElement<GatherImages>)                \
  X(scale_pixels, EachElement<ScalePixels>)                  \
  X(add_scaled, EachElement<Add>)                            \
  X(multiply, EachElement<Multiply>)                         \
  X(dot_pixels, EachElement<DotPixels>)                      \
  X(copy_channels, EachElement<CopyChannels>)                \
  X(scale, EachElement<Scale>)                               \
  X(layer_norm, EachElement<LayerNorm>)                      \
  X(layer_norm_grad, EachElement<LayerNormGrad>)             \
  X(finish, EachElement<Finish>)                             \
  X(transpose, EachElement<Transpose>)                       \
  X(activate, EachElement<Activate>)                         \
  X(activate_grad, EachElement<ActivateGrad>)                \
  X(dropout, EachElement<Dropout>)                           \
  X(batch_norm, EachElement<BatchNorm>)                      \
  X(batch_norm_grad_input, EachElement<BatchNormGradInput>)  \
  X(softmax, EachElement<Softmax>)                           \
  X(cross_entropy, EachElement<CrossEntropy>)                \
  X(cross_entropy_grad, EachElement<CrossEntropyGrad>)       \
  X(sgd, EachElement<Sgd>)                                   \
  X(adam, EachElement<Adam>)                                 \
  X(max_pool, EachElement<MaxPool>)                          \
  X(avg_pool, EachElement<AvgPool>)                          \
  X(pool_grad, EachElement<PoolGrad>)                        \
  X(image_to_columns, EachElement<ImageToColumns>)           \
  X(columns_to_image, EachElement<ColumnsToImage>)           \
  X(depthwise, EachElement<Depthwise>)                       \
  X(depthwise_grad_weight, EachElement<DepthwiseGradWeight>) \
  X(column_sums, ColumnSums)                                 \
  X(conv_forward, TiledConv<Forward>)                        \
  X(conv_grad_input, TiledConv<GradInput>)                   \
  X(conv_grad_weight, TiledConv<GradWeight>)

#pragma once

#include "runtime/cuda/kernels/conv.h"
#include "runtime/cuda/kernels/depthwise.h"
#include "runtime/cuda/kernels/jobs.h"
#include "runtime/cuda/kernels/layernorm.h"
#include "runtime/cuda/kernels/pixel_loss.h"
#include "runtime/cuda/kernels/unit_norm.h"
#include "runtime/cuda/kernels/upsample.h"

#define CONVLET_TILED_KERNELS(X, name, Direction) \
  X(name##_small, SmallTiles<Direction>)          \
  X(name##_square, SquareTiles<Direction>)        \
  X(name##_narrow, NarrowTiles<Direction>)

/// X(its name in the PTX, its type), for every kernel.
#define CONVLET_KERNELS(X)                                        \
  CONVLET_JOBS(X)                                                 \
  X(jobs, Jobs)                                                   \
  X(gather_images, EachElement<GatherImages>)                     \
  X(scale_pixels, EachElement<ScalePixels>)                       \
  X(copy_channels, EachElement<CopyChannels>)                     \
  X(scale, EachElement<Scale>)                                    \
  X(add_bias, EachElement<AddBias>)                               \
  X(upsample, EachElement<Upsample>)                              \
  X(upsample_grad, EachElement<UpsampleGrad>)                     \
  X(pixel_softmax, EachElement<PixelSoftmax>)                     \
  X(pixel_cross_entropy, ColumnSums<PixelCrossEntropy>)           \
  X(pixel_cross_entropy_grad, EachElement<PixelCrossEntropyGrad>) \
  X(layer_norm, LayerNorm)                                        \
  X(finish, EachElement<Finish>)                                  \
  X(tiled_transpose, TiledTranspose)                              \
  X(batch_norm, EachElement<BatchNorm>)                           \
  X(batch_norm_grad_input, EachElement<BatchNormGradInput>)       \
  X(tally, EachSample<Tally>)                                     \
  X(unit_norm, UnitNorm)                                          \
  X(sgd, EachElement<Sgd>)                                        \
  X(adam, EachElement<Adam>)                                      \
  X(max_pool, EachElement<MaxPool>)                               \
  X(image_to_columns, EachElement<ImageToColumns>)                \
  X(columns_to_image, EachElement<ColumnsToImage>)                \
  X(depthwise, EachElement<Depthwise>)                            \
  X(first_layer, FirstLayer)                                      \
  X(patch_gradient, ColumnSums<PatchGradient>)                    \
  CONVLET_TILED_KERNELS(X, conv_forward, Forward)                 \
  CONVLET_TILED_KERNELS(X, conv_grad_input, GradInput<true>)      \
  CONVLET_TILED_KERNELS(X, conv_grad_strided, GradInput<false>)   \
  CONVLET_TILED_KERNELS(X, conv_grad_weight, GradWeight)

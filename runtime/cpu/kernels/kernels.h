// For each op, the function that offers its kernels, best first. They are grouped by file.
#pragma once

#include "runtime/cpu/offers.h"

namespace convlet::cpu::CONVLET_ISA {

void offer(const op::Conv& op, Offers& offers);
void offer(const op::ConvGradInput& op, Offers& offers);
void offer(const op::ConvGradWeight& op, Offers& offers);

void offer(const op::Linear& op, Offers& offers);
void offer(const op::LinearGradInput& op, Offers& offers);
void offer(const op::LinearGradWeight& op, Offers& offers);

void offer(const op::MaxPool& op, Offers& offers);
void offer(const op::MaxPoolGrad& op, Offers& offers);
void offer(const op::AvgPool& op, Offers& offers);
void offer(const op::AvgPoolGrad& op, Offers& offers);

void offer(const op::Upsample& op, Offers& offers);
void offer(const op::UpsampleGrad& op, Offers& offers);

void offer(const op::Gather& op, Offers& offers);
void offer(const op::ScalePixels& op, Offers& offers);
void offer(const op::Add& op, Offers& offers);
void offer(const op::Transpose& op, Offers& offers);
void offer(const op::Activate& op, Offers& offers);
void offer(const op::ActivateGrad& op, Offers& offers);

void offer(const op::Multiply& op, Offers& offers);
void offer(const op::DotPixels& op, Offers& offers);
void offer(const op::Concat& op, Offers& offers);
void offer(const op::Slice& op, Offers& offers);

void offer(const op::LayerNorm& op, Offers& offers);
void offer(const op::LayerNormGrad& op, Offers& offers);

void offer(const op::Dropout& op, Offers& offers);

void offer(const op::SumRows& op, Offers& offers);
void offer(const op::Scale& op, Offers& offers);
void offer(const op::AddBias& op, Offers& offers);

void offer(const op::BatchStats& op, Offers& offers);
void offer(const op::BatchNorm& op, Offers& offers);
void offer(const op::BatchNormGradWeights& op, Offers& offers);
void offer(const op::BatchNormGradInput& op, Offers& offers);

void offer(const op::Softmax& op, Offers& offers);
void offer(const op::CrossEntropy& op, Offers& offers);
void offer(const op::CrossEntropyGrad& op, Offers& offers);
void offer(const op::BinaryCrossEntropy& op, Offers& offers);
void offer(const op::GaussianNll& op, Offers& offers);
void offer(const op::GaussianNllGrad& op, Offers& offers);

/// The part of op::Softmax's offer that is for images.
void offer_pixel_softmax(Offers& offers);
void offer(const op::PixelCrossEntropy& op, Offers& offers);
void offer(const op::PixelCrossEntropyGrad& op, Offers& offers);

void offer(const op::Tally& op, Offers& offers);

void offer(const op::Normalize& op, Offers& offers);
void offer(const op::Sgd& op, Offers& offers);
void offer(const op::Adam& op, Offers& offers);

}  // namespace convlet::cpu::CONVLET_ISA

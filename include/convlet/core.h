/// Convlet's core: a training runtime that stands alone. Link convlet::core.
///
///     using namespace convlet::core;
///     const auto digits = Samples::training_digits();
///     Trainer trainer({"conv(8,3) relu flatten dropout(0.25) dense", digits.shape, 10});
///     for (const Samples& batch : digits.batches(64)) trainer.step(batch.images(), batch.labels);
///     auto result = trainer.model().predict(digits.images(), {.mc_samples = 50});
///
/// See docs/reference/core.md. Failures are thrown as convlet::Error, or as std::bad_alloc.
#pragma once

#include "convlet/core/differentiate.h"
#include "convlet/core/graph.h"
#include "convlet/core/layer.h"
#include "convlet/core/model.h"
#include "convlet/core/samples.h"
#include "convlet/error.h"

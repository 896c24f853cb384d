// From the public classes to the values that the rest of the library works on.
#pragma once

#include "convlet/model.h"
#include "model/inference/sampler.h"

namespace convlet {

struct ModelAccess {
  static ModelState& state(const Model& model) { return *model.state_; }
  static Model wrap(ModelState state) { return Model(std::move(state)); }
};

inline ModelState& state_of(Model& model) { return ModelAccess::state(model); }
inline const ModelState& state_of(const Model& model) { return ModelAccess::state(model); }

inline Ensemble ensemble_of(const Model& model, const PredictOptions& options) {
  Ensemble members{&state_of(model)};
  for (const Model& member : options.ensemble) members.push_back(&state_of(member));
  return members;
}

}  // namespace convlet

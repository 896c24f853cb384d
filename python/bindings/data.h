#pragma once

#include <mutex>
#include <optional>

#include "python/bindings/values.h"

namespace convlet::python {

/// A data set as it was opened, with a cache of the last copy that was converted for a model.
class Data {
 public:
  explicit Data(Dataset opened, std::optional<ImageShape> asked_shape = {})
      : opened(std::move(opened)), asked_shape(asked_shape) {}

  Dataset read_as(const DatasetOptions& options);
  void remember(const Dataset& form);

  const Dataset opened;
  const std::optional<ImageShape> asked_shape;

 private:
  std::mutex mutex_;
  std::optional<Dataset> last_;
};

/// A Data, a _memory.Memory, or what Dataset::open takes. It can be read without the GIL.
class DataSource {
 public:
  explicit DataSource(nb::handle source);

  Dataset read(const DatasetOptions& options) const;
  Setup set_up(const SetupOptions& options) const;

 private:
  Data* data_ = nullptr;
  std::optional<MemoryData> memory_;
  std::string path_;
};

// These are defined in data.cpp, model.cpp, inference.cpp and training.cpp.
void bind_data(nb::module_& module);
void bind_model(nb::module_& module);
void bind_inference(nb::module_& module);
void bind_training(nb::module_& module);

}  // namespace convlet::python

// The flags that name a model, trained or not, for the commands that need no data.
#pragma once

#include "cli/command.h"

namespace convlet::cli {

struct ModelFlags {
  std::string model;
  std::optional<ImageShape> shape;
  int classes = 0;
  ObjectiveKind objective{};
  std::string head;
  std::vector<std::string> frozen;

  void declare(Command& command);
  Model open() const;
};

}  // namespace convlet::cli

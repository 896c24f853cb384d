// Turns model text into a graph: finds each layer's function, its inputs and whether it is frozen.
#pragma once

#include <string>
#include <vector>

#include "convlet/core/network.h"

namespace convlet {

class NetworkBuilder {
 public:
  NetworkBuilder(const Architecture& architecture, Network& network)
      : network(network), architecture_(architecture) {}

  /// All the layers. Returns the last one's result.
  Value build_model(const Value& input);
  /// Layers in another's brackets, whose names begin with `prefix`. Appends their full text.
  Value build_nested(const std::vector<Term>& terms, const std::string& prefix, bool frozen,
                     const Value& x, std::string& text);

  bool is_per_pixel() const { return architecture_.per_pixel; }

  Network& network;

 private:
  /// A layer's result, which later layers may name.
  struct Result {
    std::string name;
    Value value;
    std::size_t place = 0;  // in the text
    bool is_read = false;
  };

  /// Builds one layer, whose default input is results_[previous], and returns the index of its own
  /// result. Without a name it is called `position`, as in PyTorch's nn.Sequential.
  std::size_t build(const Term& term, const std::string& position, bool in_frozen,
                    std::size_t previous, std::string& text);
  Value read(std::size_t result);
  std::size_t find(const Term& name) const;

  const Architecture& architecture_;
  std::vector<Result> results_;
};

}  // namespace convlet

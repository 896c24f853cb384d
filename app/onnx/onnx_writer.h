// The messages of an ONNX file, for operator set 13. It knows nothing of Convlet's ops.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace convlet {

class OnnxWriter {
 public:
  using Sizes = std::vector<std::int64_t>;
  using Names = std::vector<std::string>;
  using Attributes = std::map<std::string, std::variant<int, double, Sizes, std::string>>;

  /// A dynamic dimension is given by its name.
  using Dimensions = std::vector<std::variant<std::int64_t, std::string>>;

  // As onnx.proto numbers them.
  static constexpr int float_type = 1, uint8_type = 2, uint16_type = 4, int64_type = 7,
                       double_type = 11;

  // These return the name of the result, and make one up if none is given.
  std::string node(const char* kind, const Names& inputs, const Attributes& attributes = {},
                   std::string name = {});
  std::string constant(std::span<const float> values, const Sizes& shape, std::string name = {});
  std::string scalar(double value);
  std::string doubles(std::span<const double> values, const Sizes& shape);
  std::string integers(const Sizes& values);

  /// `sample` is the shape of one sample. A dynamic batch dimension is put before it.
  void input(const std::string& name, const Dimensions& sample, int type = float_type);
  void output(const std::string& name, const Dimensions& sample);

  /// The file's bytes.
  std::string finish(const std::map<std::string, std::string>& metadata) const;

 private:
  std::string tensor(std::string_view bytes, int type, const Sizes& shape, std::string name);
  void declare(std::uint32_t field, const std::string& name, const Dimensions& sample,
               int element_type);

  std::string graph_;
  int count_ = 0;
};

}  // namespace convlet

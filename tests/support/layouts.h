// For the tests of tables, folders and archives.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "app/samples/picture.h"
#include "convlet/dataset.h"
#include "convlet/error.h"
#include "tests/support/files.h"

namespace convlet::test {

/// An image of one grey pixel, by which it is known again.
inline std::string dot(std::uint8_t value) { return encode_png({{1, 1, 1}, {value}}); }

class Layout : public InFolder {
 protected:
  /// Their pixels count from 1.
  static void write_dots(const std::string& folder, const std::vector<std::string>& files) {
    for (std::uint8_t value = 0; const std::string& file : files)
      write(std::filesystem::path(folder) / file, dot(++value));
  }

  /// Each image's first pixel and class, split by split: "1=cat 2=dog | | 3". Or else the error.
  std::string contents(const std::string& source, DatasetOptions options = {}) {
    warnings.clear();
    options.need_labels = false;
    options.on_warning = [&](const std::string& line) { warnings += line + "\n"; };
    try {
      const Dataset data = Dataset::open(source, options);
      description = data.description();
      std::string text;
      for (const Split split : {Split::train, Split::validation, Split::test}) {
        const std::vector<int> labels = data.labels(split);
        for (std::size_t i = 0; i < data.size(split); ++i)
          text += std::to_string(std::lround(255 * data.images(split, i, 1).values()[0])) +
                  (labels.empty() ? "" : "=" + data.classes()[labels[i]]) + " ";
        text += "| ";
      }
      return text.substr(0, text.find_last_not_of("| ") + 1);
    } catch (const Error& error) {
      return error.what();
    }
  }

  /// Of d/t.csv with that text.
  std::string table(const std::string& text, const DatasetOptions& options = {}) {
    write("d/t.csv", text);
    return contents("d/t.csv", options);
  }

  std::string warnings;
  std::string description;
};

}  // namespace convlet::test
